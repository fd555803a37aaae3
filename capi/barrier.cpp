// The barrier's slow paths for C. Unlike a Ptr, a C pointer never becomes a root by itself: nothing would undo that
// when its memory is freed.
#include "capi/barrier.hpp"

#include <weft/weft.h>

#include <algorithm>
#include <cstring>

#include "base/fatal.hpp"
#include "capi/holding.hpp"
#include "gc/cycle/marking.hpp"
#include "gc/mutator.hpp"

using namespace weft;

namespace {

using Word = std::uintptr_t;

// No pause can happen during one piece of a copy.
constexpr std::size_t kPieceBytes = 4 * base::kKiB;

bool is_scanned(const void* place) { return detail::holds(detail::scanned_window, place); }

void require_scanned(const void* place, const char* function) {
  if (is_scanned(place)) [[likely]]
    return;
  base::fatal("{}: {} is neither in a scanned object nor on a goroutine's stack; keep the pointer in a weft_root",
              function, place);
}

void copy_piece(std::byte* to, const std::byte* from, std::size_t bytes) {
  const gc::MutatorScope mutator;
  if (gc::epoch.marking) {
    const auto first = reinterpret_cast<Word>(to);
    for (Word place = first / sizeof(Word) * sizeof(Word); place < first + bytes; place += sizeof(Word)) {
      const auto* slot = reinterpret_cast<const Word*>(place);
      gc::shade(*mutator, slot, *slot);
    }
  }
  std::memmove(to, from, bytes);
}

}  // namespace

void capi::copy_with_barrier(void* to, const void* from, std::size_t bytes) {
  if (!is_scanned(to)) {
    std::memmove(to, from, bytes);
    return;
  }
  // Pieces end on word boundaries, so that no pause finds half a pointer.
  const std::size_t skew = reinterpret_cast<Word>(to) % sizeof(Word);
  const std::size_t pieces = (skew + bytes + kPieceBytes - 1) / kPieceBytes;
  for (std::size_t i = 0; i < pieces; ++i) {
    const std::size_t piece = to < from ? i : pieces - 1 - i;
    const std::size_t begin = std::max(piece * kPieceBytes, skew) - skew;
    const std::size_t end = std::min((piece + 1) * kPieceBytes - skew, bytes);
    copy_piece(static_cast<std::byte*>(to) + begin, static_cast<const std::byte*>(from) + begin, end - begin);
  }
}

void weft_detail_store(void* slot, const void* value) {
  require_scanned(slot, "weft_store");
  auto* const word = static_cast<Word*>(slot);
  if (*word == 0) return __atomic_store_n(word, reinterpret_cast<Word>(value), __ATOMIC_RELAXED);
  const gc::MutatorScope mutator;
  if (gc::epoch.marking) gc::shade(*mutator, word, *word);
  __atomic_store_n(word, reinterpret_cast<Word>(value), __ATOMIC_RELAXED);
}

void weft_copy(void* to, const void* from, size_t bytes) {
  if (bytes == 0) return;
  require_scanned(to, "weft_copy");
  capi::copy_with_barrier(to, from, bytes);
}

void weft_store_encoded(void* slot, const void* value, size_t bytes, const void* old_target, const void* new_target) {
  require_scanned(slot, "weft_store_encoded");
  const gc::MutatorScope mutator;
  if (gc::epoch.marking) gc::shade(*mutator, nullptr, reinterpret_cast<Word>(old_target) & detail::kAddressMask);
  std::memmove(slot, value, bytes);
  capi::keep_alive(new_target);
}
