#pragma once

#include <chrono>
#include <thread>
#include <weft/base/function_ref.hpp>

namespace weft::test {

// Puts the whole thread to sleep between looks, so it does not start the runtime. Goroutines have sleep_until, in
// scenario.hpp.
inline void wait_until(FunctionRef<bool()> condition) {
  while (!condition()) std::this_thread::sleep_for(std::chrono::microseconds(200));
}

}  // namespace weft::test
