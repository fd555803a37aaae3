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
  using InertType = WaitGroup;  // A task keeps a managed group alive.

  constexpr WaitGroup() noexcept = default;
  // It is a fatal error if a task of go() has yet to finish, since that would write to the group afterwards.
  ~WaitGroup() {
    if ((state_.load(std::memory_order_relaxed) & kTaskMask) != 0) [[unlikely]]
      refuse_to_strand_tasks();
  }
  WaitGroup(const WaitGroup&) = delete;
  WaitGroup& operator=(const WaitGroup&) = delete;

  // Throws Panic, and changes nothing, if the count would be negative, or 2^32 or more.
  void add(int delta) { adjust(std::int64_t{delta} * kOne); }
  void done() { add(-1); }

  [[gnu::always_inline]] void wait() {
    if (state_.load(std::memory_order_acquire) >= kOne) block();
    detail::keep_frame();
  }

  // Runs `f` in a new goroutine, and counts it until it has returned and been destroyed.
  template <class F>
  [[gnu::always_inline]] void go(F&& f) {
    adjust(kOne + kTask);
    try {
      weft::go(Task<std::decay_t<F>>{{this}, std::forward<F>(f)});
    } catch (...) {
      adjust(-kOne - kTask);
      throw;
    }
  }

 private:
  friend class ErrGroup;

  static constexpr std::int64_t kHasWaiters = 1;
  static constexpr std::int64_t kTask = 2;  // counts the tasks of go(), which are in the count too
  static constexpr std::int64_t kOne = std::int64_t{1} << 31U;
  static constexpr std::int64_t kTaskMask = kOne - kTask;

  struct Membership {
    ~Membership() {  // NOLINT(bugprone-exception-escape): fatal, like any exception that leaves a goroutine
      if (!has_run) return;
      detail::destroy_locals();
      group->adjust(-kOne - kTask);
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

  void adjust(std::int64_t change) {
    // Release and acquire show each waiter all that was done before every done().
    const std::int64_t before = state_.fetch_add(change, std::memory_order_release);
    std::int64_t state = 0;
    __builtin_add_overflow(before, change, &state);  // It wraps, as the word has.
    if (state < 0 || (state & ~kTaskMask) == kHasWaiters) [[unlikely]]
      settle(state, change);
  }
  void settle(std::int64_t state, std::int64_t change);
  void block();
  void refuse_to_strand_tasks() const noexcept;

  std::atomic<std::int64_t> state_{0};
};

}  // namespace weft
