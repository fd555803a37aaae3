// Where a thread waits for descriptors to become ready. All in critical sections.
#pragma once

#include "base/os.hpp"
#include "rt/sched/global_queue.hpp"

namespace weft::rt::poller {

inline constexpr base::Nanos kAtOnce = 0;

void init();

// Waits until a descriptor is ready, `until` comes or interrupt() is called, and adds the goroutines that can now run
// to `woken`. Only one thread at a time may wait; any number may poll kAtOnce.
void poll(base::Nanos until, GoroutineList& woken);
// Ends the current wait, or else the next. Safe in signal handlers.
void interrupt();

// Whether a poll could wake anyone.
bool has_waiters();
// Whether nobody has polled for `period`. If so it counts as polled now, so that only one caller is told so.
bool claim_turn(base::Nanos now, base::Nanos period);

}  // namespace weft::rt::poller
