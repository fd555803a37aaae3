// Ending a wait from outside, by making the call that blocked throw. This is how leaks are reclaimed.
//
// Eviction changes only the queue, never the sync object. So each of those must put up with a waiter that has gone
// though its flags say that there is one, and one that holds something while it waits must give that back as it
// unwinds.
#pragma once

#include <weft/rt/unwinding.hpp>

#include "rt/sync/wait.hpp"

namespace weft::rt {

// Claims the wait with Wait::kEvicted, and leaves it to the caller to wake(). The caller holds the sleeper's context.
// False if someone else has claimed it, or is using its channel. Not for a coroutine, or a wait with a deadline.
bool try_evict(Wait& wait);

// A handler for detail::Unwinding is given another address than catch (...) is, which tells them apart.
struct EvictionHead {
  char distinct = 0;
};
struct Eviction : EvictionHead, detail::Unwinding {};

}  // namespace weft::rt
