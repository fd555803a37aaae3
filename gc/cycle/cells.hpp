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

}  // namespace weft::gc
