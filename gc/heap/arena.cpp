#include "gc/heap/arena.hpp"

#include <bit>

#include "base/fatal.hpp"

weft::detail::Window weft::detail::scanned_window = 0;

namespace weft::gc {
namespace {

constexpr std::size_t kLargestPart = std::size_t{1} << 41U;  // 2 TiB
constexpr std::size_t kSmallestPart = 16 * base::kMiB;

bool try_reserve(std::size_t part) {
  const Range whole = base::reserve(3 * part, false, 2 * part, part);
  const Range table = base::reserve(2 * part / kPageSize * sizeof(Page), true);
  if (whole.size == 0 || table.size == 0) {
    base::unreserve(whole);
    base::unreserve(table);
    return false;
  }
  arena = {.whole = whole,
           .heap = {whole.base, 2 * part},
           .data = {whole.base, part},
           .scanned = {whole.base + part, part},
           .stacks = {whole.base + 2 * part, part},
           .pages = reinterpret_cast<Page*>(table.base)};
  detail::scanned_window = arena.scanned.base | static_cast<unsigned>(std::countr_zero(2 * part));
  return true;
}

}  // namespace

void reserve_arena() {
  if (arena.pages != nullptr) return;
  // Under `ulimit -v`, at least a fifth of the addresses are left to the rest of the process.
  const std::size_t allowed = std::bit_floor(base::address_space_limit() / 15 * 4);
  for (std::size_t part = std::min(kLargestPart, allowed); part >= kSmallestPart; part /= 2) {
    if (try_reserve(part)) return;
  }
  base::fatal("cannot reserve {} MiB of address space for the heap and stacks; raise `ulimit -v`",
              3 * kSmallestPart / base::kMiB);
}

bool commit_heap(Range range) {
  const std::size_t os_page = base::os_page_size();
  const auto first = reinterpret_cast<std::uintptr_t>(&arena.page(range.base)) / os_page * os_page;
  const auto last = base::round_up(reinterpret_cast<std::uintptr_t>(&arena.page(range.end())), os_page);
  return base::commit({first, last - first}, base::PageUse::kSparse) && base::commit(range, base::PageUse::kDense);
}

}  // namespace weft::gc
