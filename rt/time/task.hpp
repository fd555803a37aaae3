// A function that a timer or a context will call in a new goroutine. It is a root exactly while its timer is armed.
#pragma once

#include <atomic>
#include <weft/rt/callback.hpp>

#include "base/spin.hpp"
#include "rt/time/clock.hpp"

namespace weft::rt {

// A managed object.
class Task {
 public:
  using InertType = Task;
  enum Uses : bool { kRepeatable, kOnce };

  // Its goroutines are as if the caller had started them at `created_at`.
  Task(detail::Callback callback, Uses uses, ClockId clock, const void* created_at);

  [[nodiscard]] ClockId clock() const { return clock_; }

  // Does nothing if its one use is spent. It may be called in a critical section.
  void start();
  // Spends its one use, and returns whether that was still there. Relaxed: the winner needs nothing from the loser.
  bool spend() { return !is_spent_.exchange(true, std::memory_order_relaxed); }

  // Each returns whether it was armed before. To arm it, the caller must be able to read its clock.
  bool arm(base::Nanos when);
  bool disarm();

 private:
  struct Anchor;

  detail::Callback callback_;
  Ptr<const Heritage> heritage_;
  Ptr<Anchor> anchor_;
  const void* created_at_;
  std::uint64_t parent_id_;
  base::SpinLock lock_;  // for arming and disarming
  std::atomic<bool> is_spent_{false};
  Uses uses_;
  ClockId clock_;
};

}  // namespace weft::rt
