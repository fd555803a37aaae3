#include "gc/heap/span.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <new>

#include "base/settings.hpp"
#include "base/tools/memory.hpp"
#include "gc/heap/records.hpp"

namespace weft::gc {
namespace {

using States = std::uint8_t __attribute__((vector_size(16), aligned(1), may_alias));

constexpr std::size_t record_size(std::size_t slots) { return sizeof(Span) + slots + sizeof(States); }

constexpr std::uint32_t magic_for(std::size_t size) { return static_cast<std::uint32_t>(UINT32_MAX / size + 1); }

// The fewest pages, from four up, that waste at most a sixteenth.
constexpr auto kSpanBytes = [] {
  std::array<std::size_t, detail::kSizeClasses> bytes{};
  for (std::size_t size_class = 1; size_class < bytes.size(); ++size_class) {
    bytes[size_class] = 4 * kPageSize;
    while (bytes[size_class] % detail::class_size(size_class) > bytes[size_class] / 16) bytes[size_class] += kPageSize;
  }
  return bytes;
}();

// The magic number's error grows with the offset, so it is enough to check the end of the last slot.
static_assert([] {
  for (std::size_t size_class = 1; size_class < detail::kSizeClasses; ++size_class) {
    const std::size_t size = detail::class_size(size_class);
    const std::size_t slots = kSpanBytes[size_class] / size;
    if (detail::size_class(size) != size_class || detail::size_class(size + 1) == size_class) return false;
    if (kSpanBytes[size_class] > kMostSpanBytes || record_size(slots) > records::kMostBytes) return false;
    if ((slots * size - 1) * magic_for(size) >> 32U != slots - 1) return false;
  }
  return detail::class_size(detail::kSizeClasses - 1) == detail::kMaxSmallSize;
}());

// The first state from `from` on that is not free, or `limit`. May read up to 7 states past that.
std::size_t skip_free(const std::uint8_t* states, std::size_t from, std::size_t limit) {
  for (; from < limit; from += sizeof(std::uint64_t)) {
    std::uint64_t eight = 0;
    std::memcpy(&eight, states + from, sizeof eight);
    if (eight != 0) return std::min(limit, from + static_cast<std::size_t>(__builtin_ctzll(eight)) / 8);
  }
  return limit;
}

// May read up to 7 states more, which are free.
std::size_t sum_of(const std::uint8_t* states, std::size_t count) {
  std::size_t sum = 0;
  for (std::size_t slot = 0; slot < count; slot += sizeof(std::uint64_t)) {
    std::uint64_t eight = 0;
    std::memcpy(&eight, states + slot, sizeof eight);
    sum += eight * 0x0101010101010101U >> 56U;
  }
  return sum;
}

void clobber_dead(Span& span) {
  for (std::size_t slot = 0; slot < span.slots; ++slot) {
    if ((span.states()[slot] & white()) == 0) continue;
    std::fill_n(reinterpret_cast<std::uint32_t*>(span.address(slot)), span.slot_size / 4, 0xdeadbeef);
  }
}

// A dead object's slot is forbidden, and stays out of use for a cycle, so that a pointer to it is likely to be caught.
Span::Fill sweep_into_quarantine(Span& span) {
  std::size_t unavailable = 0;
  span.taken = 0;
  for (std::size_t slot = 0; slot < span.slots; ++slot) {
    std::uint8_t& state = span.states()[slot];
    const bool has_died = (state & white()) != 0;
    if (has_died) base::tools::forbid({span.address(slot), span.slot_size});
    state = has_died ? kQuarantined : state & black;
    if (state == black) ++span.taken;
    if (state != kFree) ++unavailable;
  }
  return unavailable == 0 ? Span::Fill::kEmpty : unavailable == span.slots ? Span::Fill::kFull : Span::Fill::kPartial;
}

}  // namespace

std::size_t Span::bytes_for(std::size_t span_class) { return kSpanBytes[span_class % detail::kSizeClasses]; }

Span* Span::create(std::size_t span_class, Range pages, bool zeroed) {
  const std::size_t small_size = detail::class_size(span_class % detail::kSizeClasses);
  const std::size_t slot_size = small_size != 0 ? small_size : pages.size;
  const std::size_t slots = pages.size / slot_size;
  void* memory = records::allocate(record_size(slots));
  if (memory == nullptr) return nullptr;
  auto* span = new (memory) Span{.pages = pages,
                                 .slot_size = slot_size,
                                 .slots = static_cast<std::uint32_t>(slots),
                                 .span_class = static_cast<std::uint16_t>(span_class),
                                 .zeroed = zeroed};
  Page* page = &arena.page(pages.base);
  for (std::size_t index = 0; index < pages.size / kPageSize; ++index, ++page) {
    page->magic = small_size != 0 ? magic_for(small_size) : 0;
    page->words = static_cast<std::uint16_t>(small_size / sizeof(void*));
    page->index = static_cast<std::uint8_t>(small_size != 0 ? index : 0);
    page->count =
        static_cast<std::uint8_t>(small_size != 0 && span->kind() != Kind::kTyped ? pages.size / kPageSize : 0);
    __atomic_store_n(&page->span, span, __ATOMIC_RELEASE);  // A stale pointer can bring a marker here at any time.
  }
  return span;
}

void Span::destroy(Span* span) {
  std::fill_n(&arena.page(span->pages.base), span->pages.size / kPageSize, Page{});
  records::free(span, record_size(span->slots));
}

detail::Run Span::claim(std::size_t most) {
  std::uint8_t* const state = states();
  const auto* free = static_cast<std::uint8_t*>(std::memchr(state + cursor, kFree, slots - cursor));
  if (free == nullptr) {
    cursor = slots;
    return {};
  }
  const auto first = static_cast<std::size_t>(free - state);
  const std::size_t limit = std::min<std::size_t>(slots, first + std::max<std::size_t>(1, most / slot_size));
  cursor = static_cast<std::uint32_t>(skip_free(state, first + 1, limit));
  std::memset(state + first, black, cursor - first);
  taken += cursor - first;
  const detail::Run run{address(first), address(cursor)};
  if (base::tools::follows_stacks) [[unlikely]]
    base::tools::allow({run.next, run.end - run.next});
  if (!zeroed) std::memset(reinterpret_cast<void*>(run.next), 0, run.end - run.next);
  return run;
}

void Span::unclaim(detail::Run run) {
  const std::size_t unused = (run.end - run.next) / slot_size;
  cursor -= static_cast<std::uint32_t>(unused);
  taken -= unused;
  std::memset(states() + cursor, kFree, unused);
}

Span::Fill Span::sweep() {
  if (base::settings().debug.clobberfree != 0) clobber_dead(*this);
  zeroed = false;
  cursor = 0;
  if (base::tools::checks_addresses()) [[unlikely]]
    return sweep_into_quarantine(*this);
  const std::uint8_t colour = black;
  States survivors{};
  for (auto *group = reinterpret_cast<States*>(states()), *end = group + (slots + 15) / 16; group != end; ++group) {
    *group &= colour;
    survivors |= *group;
  }
  if (skip_free(reinterpret_cast<std::uint8_t*>(&survivors), 0, sizeof survivors) == sizeof survivors) {
    taken = 0;
    return Fill::kEmpty;
  }
  if (std::memchr(states(), kFree, slots) == nullptr) return Fill::kFull;
  taken = static_cast<std::uint16_t>(sum_of(states(), slots) / colour);
  return Fill::kPartial;
}

}  // namespace weft::gc
