// Testing concurrent code on a fake clock.
#pragma once

#include <stdexcept>
#include <utility>
#include <weft/base/function_ref.hpp>
#include <weft/rt/go.hpp>

namespace weft {

namespace detail {
// `start` starts the bubble's first goroutine, which calls the other.
void run_bubble(FunctionRef<void()> start);
void run_bubble_body(FunctionRef<void()> body);
}  // namespace detail

namespace synctest {

// what() has the stacks of the goroutines, which stay blocked.
struct Deadlock : std::runtime_error {
  using runtime_error::runtime_error;
};

// Runs `body` in a bubble, and returns once it and every goroutine that it started have exited. The bubble's clock
// starts at 2000-01-01, jumps to the next timer whenever all of them are durably blocked, and stops when `body`
// returns. Rethrows what `body` throws, or else throws Deadlock if goroutines are left that nothing will wake.
template <class F>
[[gnu::always_inline]] inline void run(F&& body) {
  detail::run_bubble(
      [&] { go([fn = std::forward<F>(body)]() mutable { detail::run_bubble_body([&] { std::move(fn)(); }); }); });
}

// Returns once every other goroutine of the caller's bubble is durably blocked. The clock does not move.
void wait();

}  // namespace synctest
}  // namespace weft
