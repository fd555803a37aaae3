// What the suites of both frameworks do.
#pragma once

#include <chrono>
#include <weft/testing/leak_policy.hpp>
#include <weft/weft.hpp>

namespace bodies {

inline weft::testing::LeakPolicy policy() {
  return {.options = {.patience = std::chrono::seconds(20), .ignore = {"flush_metrics"}}};
}

inline void leak() {
  weft::go([] { weft::Chan<int>().send(1); });
}

inline void finish_late() {
  weft::go([] { weft::sleep(std::chrono::milliseconds(5)); });
}

inline void flush_metrics() {
  weft::go([] { weft::sleep(std::chrono::hours(1)); });
}

// It must be a suite's last, since it leaves later ones no patience.
inline void leave_a_suspect() {
  weft::testing::leak_policy().options.patience = {};
  weft::go([] { weft::sleep(std::chrono::hours(1)); });
}

}  // namespace bodies
