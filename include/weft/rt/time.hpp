#pragma once

#include <chrono>
#include <weft/rt/chan.hpp>

namespace weft {

using Duration = std::chrono::nanoseconds;
using Time = std::chrono::steady_clock::time_point;

namespace detail {
void sleep_for(Duration duration);
}

Time now();

// Parks the goroutine for at least `duration`.
[[gnu::always_inline]] inline void sleep(Duration duration) {
  detail::sleep_for(duration);
  detail::keep_frame();
}

// Delivers the time once, after `duration`. It costs nothing while nobody is waiting on it, and needs no stopping.
Receiver<Time> after(Duration duration);

}  // namespace weft
