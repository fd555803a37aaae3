#pragma once

#include <cstdint>
#include <weft/gc/histogram.hpp>

#include "base/spin.hpp"

namespace weft::rt {

// One P's samples of scheduling latency.
struct Latencies {
  // One wake-up in 2^`sparseness` is timed, and counts for that many.
  std::uint8_t sparseness = 0;
  base::Nanos last_sample = 0;

  base::SpinLock lock;
  Histogram histogram;  // of the goroutines that this P has started to run
};

}  // namespace weft::rt
