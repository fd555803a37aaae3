#pragma once

#include <atomic>
#include <mutex>
#include <weft/rt/sync/mutex.hpp>

namespace weft {

// A condition variable. Waiters wake in the order that they came, and never without being notified. It may be
// destroyed as soon as they have all been notified.
class Cond {
 public:
  constexpr Cond() noexcept = default;
  Cond(const Cond&) = delete;
  Cond& operator=(const Cond&) = delete;

  // Unlocks, waits and locks again. Throws Panic unless the caller holds the lock.
  [[gnu::always_inline]] void wait(std::unique_lock<Mutex>& lock) {
    block(lock);
    detail::keep_frame();
  }

  template <class Predicate>
  [[gnu::always_inline]] void wait(std::unique_lock<Mutex>& lock, Predicate is_ready) {
    while (!is_ready()) wait(lock);
  }

  // The caller need not hold the lock.
  void notify_one() noexcept { notify(false); }
  void notify_all() noexcept { notify(true); }

 private:
  void notify(bool all) noexcept {
    // Relaxed: a waiter sets this before it unlocks, so whoever has locked since sees it.
    if (has_waiters_.load(std::memory_order_relaxed)) release(all);
  }
  void block(std::unique_lock<Mutex>& lock);
  void release(bool all) noexcept;

  std::atomic<bool> has_waiters_{false};  // written under the lot's lock
};

}  // namespace weft
