#pragma once

#include <cstdint>

#include "base/peek.hpp"
#include "gc/heap/arena.hpp"
#include "leakcheck/proof/graph.hpp"

namespace weft::leakcheck {

// Calls `visit` with the slot and the word of each plain pointer into the arena, and each live channel handle. Words
// with other bits above the address do not count: one in fifty random words would.
template <class Visit>
void each_pointer(base::Range range, Visit visit) {
  const base::Range arena = gc::arena.whole;
  constexpr std::size_t kWord = sizeof(std::uintptr_t);
  for (std::uintptr_t place = base::round_up(range.base, kWord); place + kWord <= range.end(); place += kWord) {
    const auto word = base::peek<std::uintptr_t>(place);
    if (!arena.contains(word & detail::kAddressMask)) [[likely]]
      continue;
    const auto* slot = base::pointer_at<const std::uintptr_t>(place);
    if (word <= detail::kAddressMask || handle_rights(slot, word) != 0) visit(slot, word);
  }
}

}  // namespace weft::leakcheck
