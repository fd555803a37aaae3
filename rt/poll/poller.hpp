// Where a thread waits for descriptors to become ready. All in critical sections, unless they say otherwise.
#pragma once

#include "base/os.hpp"
#include "rt/sched/shared_queue.hpp"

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

// The rest is for descriptors and their operations, and needs no critical section.

// Reports each change in the descriptor's readiness to Descriptor::notify() from now on. Returns 0 or an error number.
int add(int number);
void remove(int number);

// Counts one waiter for as long as it exists, and sees to it that someone polls.
class Waiting {
 public:
  Waiting();
  ~Waiting() { count_->fetch_sub(1, std::memory_order_relaxed); }
  Waiting(const Waiting&) = delete;
  Waiting& operator=(const Waiting&) = delete;

 private:
  std::atomic<int>* count_;
};

}  // namespace weft::rt::poller
