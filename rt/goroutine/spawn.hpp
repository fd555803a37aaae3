#pragma once

#include <cstdint>

#include "rt/goroutine/goroutine.hpp"

namespace weft::rt {

// What detail::begin_spawn() does, for callers with their own plans: a newborn child of the calling goroutine, in no
// queue. Throws std::bad_alloc.
Goroutine& create_goroutine(std::size_t closure_bytes, StackSize stack, const void* created_at);

// Starts one of the runtime's own goroutines. It may be called in a critical section, but not in a signal handler.
void spawn_system(void (*body)());

}  // namespace weft::rt
