// Ptrs that live where the collector does not scan: in globals, in malloc's memory, on plain threads' stacks.
//
// Each has a bit in a leaf that covers the 64 KiB around it, found through a radix tree. A slot is read only under its
// leaf's lock, which removing it takes too, so its memory is still there. Threads that work in different memory share
// nothing. Leaves are never freed, and cost a sixtieth of the addresses that they cover.
#pragma once

#include <cstdint>

#include "base/critical.hpp"

namespace weft::gc::roots {

// In a critical section.
void add(const std::uintptr_t* slot);
void remove(const std::uintptr_t* slot);

// In a pause: makes every leaf pending.
void begin_scan();
[[nodiscard]] bool any_pending();
// Visits the slots of a few pending leaves. False if there was none.
bool scan_next(FunctionRef<void(const std::uintptr_t* slot)> visit);

// Visits every slot, apart from any scan.
void each(FunctionRef<void(const std::uintptr_t* slot)> visit);

}  // namespace weft::gc::roots
