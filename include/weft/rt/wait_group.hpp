#pragma once

#include <atomic>
#include <cstdint>
#include <type_traits>
#include <utility>
#include <weft/rt/go.hpp>

namespace weft {

// Waits for a count to fall to zero. It may live anywhere, and may be destroyed as soon as wait() returns.
class WaitGroup {
 public:
  constexpr WaitGroup() noexcept = default;
  WaitGroup(const WaitGroup&) = delete;
  WaitGroup& operator=(const WaitGroup&) = delete;

  // Throws Panic, and changes nothing, if the count would be negative.
  void add(int delta) {
    const std::int64_t change = std::int64_t{delta} * kOne;
    // Release and acquire show each waiter all that was done before every done().
    const std::int64_t state = state_.fetch_add(change, std::memory_order_release) + change;
    if (state < 0 || state == kHasWaiters) [[unlikely]]
      settle(state, change);
  }
  void done() { add(-1); }

  [[gnu::always_inline]] void wait() {
    if (state_.load(std::memory_order_acquire) >= kOne) block();
    detail::keep_frame();
  }

  // Runs `f` in a new goroutine, and counts it until it has returned and been destroyed.
  template <class F>
  [[gnu::always_inline]] void go(F&& f) {
    add(1);
    try {
      weft::go(Task<std::decay_t<F>>{{this}, std::forward<F>(f)});
    } catch (...) {
      done();
      throw;
    }
  }

 private:
  friend class ErrGroup;

  static constexpr std::int64_t kHasWaiters = 1;
  static constexpr std::int64_t kOne = 2;

  struct Membership {
    ~Membership() {  // NOLINT(bugprone-exception-escape): fatal, like any exception that leaves a goroutine
      if (!has_run) return;
      detail::destroy_locals();
      group->done();
    }

    WaitGroup* group;
    bool has_run = false;  // Only one of a task's copies does.
  };

  template <class Fn>
  struct Task {
    void operator()() {
      std::move(fn)();
      membership.has_run = true;
    }

    Membership membership;  // First, so that it goes last.
    Fn fn;
  };

  void settle(std::int64_t state, std::int64_t change);
  void block();

  std::atomic<std::int64_t> state_{0};
};

}  // namespace weft
