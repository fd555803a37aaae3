// All that the page shows, apart from leaks. Gathering it needs no P and starts no cycle.
#pragma once

#include <chrono>
#include <mutex>
#include <vector>
#include <weft/diag/sampling.hpp>
#include <weft/gc/history.hpp>

#include "diag/metrics/readings.hpp"

namespace weft::diag {

struct Evidence {
  std::chrono::steady_clock::time_point now{};
  std::chrono::nanoseconds uptime{};
  int procs = 1;
  int gc_percent = 100;
  std::size_t memory_limit = SIZE_MAX;
  GcStats gc{};
  GoroutineStates goroutines{};
  std::vector<AssistPayer> payers{};  // since the process began
  std::vector<TypeUsage> types{};

  // The last minute, or as much of it as the runtime remembers.
  std::chrono::nanoseconds window{};
  std::vector<GcCycle> cycles{};
  std::vector<SlowPause> pauses{};

  // The runtime has only totals of these, so they cover the time since an earlier look, or else since it started.
  std::chrono::nanoseconds interval{};
  std::chrono::nanoseconds throttled{};
  Histogram latencies{};
};

// Remembers enough of its earlier looks to tell what is recent. Thread-safe.
class Witness {
 public:
  Evidence gather();

 private:
  struct Totals {
    std::chrono::nanoseconds uptime{};
    std::chrono::nanoseconds throttled{};
    Histogram latencies;
  };

  std::mutex lock_;
  Totals older_;
  Totals newer_;
};

}  // namespace weft::diag
