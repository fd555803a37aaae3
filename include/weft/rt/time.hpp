// The clock and timers. Inside synctest::run() they follow the bubble's fake clock.
#pragma once

#include <chrono>
#include <utility>
#include <weft/rt/callback.hpp>
#include <weft/rt/chan.hpp>

namespace weft {

using Duration = std::chrono::nanoseconds;
using Time = std::chrono::steady_clock::time_point;

namespace rt {
class Task;
}

class FuncTimer;

namespace detail {
void sleep_for(Duration duration);
void sleep_until(Time time);
FuncTimer after_func(Duration duration, Callback callback);
}  // namespace detail

Time now();

// Parks the goroutine for at least `duration`.
[[gnu::always_inline]] inline void sleep(Duration duration) {
  detail::sleep_for(duration);
  detail::keep_frame();
}

[[gnu::always_inline]] inline void sleep_until(Time time) {
  detail::sleep_until(time);
  detail::keep_frame();
}

// Delivers the time once, after `duration`. It costs nothing while nobody is waiting on it, and needs no stopping.
Receiver<Time> after(Duration duration);

// NOLINTBEGIN(modernize-use-nodiscard): what stop() and reset() return is seldom needed

// As after(), but it can be stopped and reset, after which no earlier tick is ever received. A copyable handle.
class Timer {
 public:
  using InertType = Timer;

  explicit Timer(Duration duration) { reset(duration); }

  [[nodiscard]] Receiver<Time> chan() const noexcept { return channel_; }
  // Each returns whether the timer was active: not stopped, and its tick not yet received.
  bool stop() const;
  bool reset(Duration duration) const;

 private:
  Chan<Time> channel_;
};

// Delivers the time once in each period, and drops the ticks that a slow receiver misses. A copyable handle. A period
// that is not positive throws Panic.
class Ticker {
 public:
  using InertType = Ticker;

  explicit Ticker(Duration period) { reset(period); }

  [[nodiscard]] Receiver<Time> chan() const noexcept { return channel_; }
  // The channel stays open.
  void stop() const;
  void reset(Duration period) const;

 private:
  Chan<Time> channel_;
};

// What after_func() returns. A copyable handle, which need not be kept.
class FuncTimer {
 public:
  using InertType = FuncTimer;

  constexpr FuncTimer() noexcept = default;

  // Each returns whether a call was still to be started. Neither waits for one that has been.
  bool stop() const;
  bool reset(Duration duration) const;

 private:
  friend FuncTimer detail::after_func(Duration, detail::Callback);

  Ptr<rt::Task> task_;
};

// NOLINTEND(modernize-use-nodiscard)

// Calls `f` in a goroutine of its own after `duration`.
template <class F>
[[gnu::always_inline]] inline FuncTimer after_func(Duration duration, F&& f) {
  return detail::after_func(duration, detail::Callback::of(std::forward<F>(f)));
}

}  // namespace weft
