// Each P's timers. They are nodes in a tree, owned by whoever armed them, so they take no memory of their own and a
// cancelled one is gone at once. All in critical sections.
#pragma once

#include <algorithm>
#include <atomic>
#include <boost/intrusive/set.hpp>
#include <chrono>

#include "base/os.hpp"
#include "base/spin.hpp"

namespace weft::rt {

class Timers;

struct Timer : boost::intrusive::set_base_hook<boost::intrusive::optimize_size<true>> {
  base::Nanos when = base::kNever;
  // Called on any thread with the timers' lock held: it may ready goroutines, but not block or touch other timers.
  void (*fire)(Timer& timer) = nullptr;
  Timers* owner = nullptr;

  // Arms it on the current P, or on any if there is none. Calls on one timer must not overlap.
  void arm();
  // Returns whether it is now the earliest there. Waking whoever runs those timers is up to the caller.
  bool arm_on(Timers& timers);
  // Returns whether it was still armed. Either way, `fire` is not running and will not be called.
  bool cancel();

  friend bool operator<(const Timer& a, const Timer& b) { return a.when < b.when; }
};

class alignas(base::kCacheLine) Timers {
 public:
  [[nodiscard]] base::Nanos earliest() const { return earliest_; }

  [[nodiscard]] bool empty() {
    const std::lock_guard lock(lock_);
    return tree_.empty();
  }
  // Takes time in proportion.
  [[nodiscard]] std::size_t size() {
    const std::lock_guard lock(lock_);
    return tree_.size();
  }

  // Fires those that are due at `now`, up to a ring's worth.
  void run(base::Nanos now) {
    if (earliest_.load(std::memory_order_relaxed) <= now) fire_due(now);
  }

 private:
  friend Timer;

  void fire_due(base::Nanos now);

  base::SpinLock lock_;
  // No later than the earliest timer. Cancelling leaves it be, which saves waking the poller for the next one armed.
  std::atomic<base::Nanos> earliest_{base::kNever};
  boost::intrusive::multiset<Timer, boost::intrusive::constant_time_size<false>> tree_;
};

// Over all Ps.
base::Nanos earliest_timer();

// `duration` from `now`, without overflow. The result is positive, and always a time that may come.
inline base::Nanos deadline_after(base::Nanos now, std::chrono::nanoseconds duration) {
  return now + std::clamp<base::Nanos>(duration.count(), 0, base::kNever - 1 - now);
}

}  // namespace weft::rt
