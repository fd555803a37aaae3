// Each P's timers. They are nodes in a tree, owned by whoever armed them, so they take no memory of their own and a
// cancelled one is gone at once. Most timeouts are cancelled long before they are due, so distant ones wait in a plain
// list, and are sorted into the tree only when the first of them draws near. All in critical sections.
#pragma once

#include <algorithm>
#include <atomic>
#include <boost/intrusive/set.hpp>
#include <chrono>

#include "base/os.hpp"
#include "base/spin.hpp"

namespace weft::rt {

class Timers;

struct Timer : boost::intrusive::set_base_hook<> {
  base::Nanos when = base::kNever;
  // Called on any thread with the timers' lock held: it may ready goroutines, but not block or touch other timers.
  void (*fire)(Timer& timer) = nullptr;
  Timers* owner = nullptr;
  Timer** distant_link = nullptr;  // what points to it in the list, if it is there
  Timer* next_distant = nullptr;

  // Arms it on the current P, or on any if there is none. Calls on one timer must not overlap.
  void arm();
  // Returns whether that made earliest() earlier. Waking whoever runs those timers is up to the caller.
  bool arm_on(Timers& timers, bool is_distant = false);
  // Returns whether it was still armed. Either way, `fire` is not running and will not be called.
  bool cancel();

  friend bool operator<(const Timer& a, const Timer& b) { return a.when < b.when; }
};

class alignas(base::kCacheLine) Timers {
 public:
  [[nodiscard]] base::Nanos earliest() const { return earliest_; }

  [[nodiscard]] bool empty() {
    const std::lock_guard lock(lock_);
    return tree_.empty() && distant_count_ == 0;
  }
  // Takes time in proportion.
  [[nodiscard]] std::size_t size() {
    const std::lock_guard lock(lock_);
    return tree_.size() + distant_count_;
  }

  // Fires those that are due at `now`, up to a ring's worth.
  void run(base::Nanos now) {
    if (earliest_.load(std::memory_order_relaxed) <= now) fire_due(now);
  }

 private:
  friend Timer;

  void fire_due(base::Nanos now);
  void unlist(Timer& timer);

  base::SpinLock lock_;
  // No later than the earliest timer. Cancelling leaves it be, which saves waking the poller for the next one armed.
  std::atomic<base::Nanos> earliest_{base::kNever};
  boost::intrusive::multiset<Timer, boost::intrusive::constant_time_size<false>> tree_;
  Timer* distant_ = nullptr;
  std::size_t distant_count_ = 0;
  base::Nanos sort_at_ = base::kNever;  // a good while before any in the list is due
};

// Over all Ps.
base::Nanos earliest_timer();

// `duration` from `now`, without overflow. The result is never negative, and always a time that may come.
inline base::Nanos deadline_after(base::Nanos now, std::chrono::nanoseconds duration) {
  return now + std::clamp<base::Nanos>(duration.count(), 0, base::kNever - 1 - now);
}

}  // namespace weft::rt
