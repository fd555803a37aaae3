// A synctest bubble: goroutines that share a fake clock.
//
// A wait is durable if only the bubble's goroutines or its clock can end it. The bubble counts the goroutines that are
// in no such wait. A sleeper leaves the count before anyone can wake it, and is put back by its waker, which is still
// counted itself, so the count is zero only when nothing in the bubble can move. Then the driver, a goroutine outside,
// gets its turn, and it alone moves the clock.
//
// A wait for a lock leaves the count too, but is durable only while the holder is in the bubble. That changes with no
// word to the waiter, so the driver asks afresh on each turn.
#pragma once

#include <atomic>
#include <exception>
#include <set>
#include <unordered_set>
#include <utility>

#include "base/metadata.hpp"
#include "rt/sync/wait.hpp"
#include "rt/time/clock.hpp"

namespace weft::rt {

// A managed object, which its goroutines reach through their heritage.
class Bubble {
 public:
  Bubble();

  [[nodiscard]] ClockId clock() const { return clock_; }
  [[nodiscard]] base::Nanos now() const { return now_; }
  [[nodiscard]] bool is_over() const { return is_over_; }

  // The runtime's hooks, in critical sections.

  void add_goroutine(const Goroutine& goroutine);
  void remove_goroutine();
  [[nodiscard]] bool is_durable(const Wait& wait) const;
  void block(const Wait& wait);
  void unblock(const Wait& wait);
  void arm(Timer& timer) { timer.arm_on(timers_); }

  // For its goroutines.

  // Returns once all the others are durably blocked.
  void await_rest();
  // The first goroutine says that it has finished, which stops the clock.
  void finish(std::exception_ptr failure);

  // For the driver.

  enum class Ending : std::uint8_t { kAllExited, kDeadlock, kLeftBehind };
  Ending drive();
  std::exception_ptr take_failure() { return std::exchange(failure_, nullptr); }

 private:
  using LockWait = std::pair<const void*, const Waiter*>;

  void deactivate();
  [[nodiscard]] bool awaits_outsider() const;
  std::size_t await_stillness();

  Timers timers_;
  const ClockId clock_;
  base::Relaxed<base::Nanos> now_{kBubbleEpoch};
  base::Relaxed<bool> is_over_;
  std::atomic<Wait*> observer_{nullptr};  // in await_rest()
  std::atomic<bool> has_finished_{false};
  std::exception_ptr failure_;

  base::SpinLock lock_;
  std::size_t alive_ = 0;
  std::size_t active_ = 0;
  Wait* driver_ = nullptr;
  std::set<LockWait, std::less<>, base::MetadataAllocator<LockWait>> lock_waits_;
  // Those that have exited too: a lock that one of them holds is never coming back.
  std::unordered_set<std::uint64_t, std::hash<std::uint64_t>, std::equal_to<>, base::MetadataAllocator<std::uint64_t>>
      members_;
};

}  // namespace weft::rt
