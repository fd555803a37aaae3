#pragma once

#include <cstdint>

#include "rt/goroutine/goroutine.hpp"

namespace weft::rt {

// What detail::begin_spawn() does, for callers with their own plans: a newborn child of the calling goroutine, in no
// queue. Throws std::bad_alloc.
Goroutine& create_goroutine(std::size_t closure_bytes, StackSize stack, const void* created_at);

struct Origin {
  const void* heritage;
  std::uint64_t parent_id;
  const void* created_at;
};

// Starts a goroutine for a parent that is not the caller. Like the next, it may be called in a critical section.
void spawn_detached(void (*body)(void*), void* argument, const Origin& origin);

// Starts one of the runtime's own goroutines. It may be called in a critical section, but not in a signal handler.
void spawn_system(void (*body)());
// The same with an argument. `stack` must be a size that a stack can have.
void spawn_system(void (*body)(void*), void* argument, StackSize stack);

}  // namespace weft::rt
