// Weak references and declared native memory. Each is a Cell in the heap, so it needs no destructor: the collector
// visits all cells once marking is complete.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <weft/gc/weak.hpp>

struct weft::detail::Cell {
  std::atomic<std::uintptr_t> target;
  std::atomic<std::size_t> native_bytes;
};

namespace weft::gc {

// In the pause that ends marking.
void mark_cells_stale();

// Clears the weak references to white objects, and returns the native memory that black cells declare.
std::size_t visit_cells();

// A hidden reference is a weak one that an Inquiry does not follow, and that lasts for as long as a destructor can
// still reach its target.
Ptr<detail::Cell> make_hidden_cell(const void* target);
// Fills `result` with the target, unless that has died. False if it cannot be told yet: try again shortly.
bool try_lock_hidden_cell(detail::Cell& cell, detail::Slot& result);
// Once all that destructors reach is marked, and before sweeping.
void settle_hidden_cells();

}  // namespace weft::gc
