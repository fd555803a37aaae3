// What cycles have cost: the totals behind gc_stats(), and the line that GODEBUG=gctrace=1 prints.
#pragma once

#include <cstddef>
#include <weft/gc/histogram.hpp>

#include "base/os.hpp"
#include "gc/collector.hpp"
#include "gc/mark/marker.hpp"
#include "gc/pacer.hpp"

namespace weft::gc {

struct Pause;

struct CycleReport {
  CycleRecord record;
  Marker::Tally tally;
  std::size_t goal = 0;
  std::size_t expected_work = 0;
  bool limit_binds = false;
  base::Nanos first_pause = 0;
  base::Nanos last_pauses = 0;  // usually one
};

struct LastCycle {
  Cause cause = Cause::kHeap;
  base::Nanos ended = 0;  // or when the collector started
  base::Nanos cpu_time = 0;
  std::size_t heap_before = 0;
  std::size_t heap_after = 0;
};

// What GcStats leaves out.
struct MoreStats {
  base::Nanos started = 0;
  base::Nanos paused = 0;  // for the collector, by the wall clock
  Marker::Tally tally;     // of the last cycle
  Histogram stopping;      // the first part of each of GcStats::pauses
  Histogram other_pauses;
  Histogram other_stopping;
};

// In critical sections.
void start_stats();
void record_pause(const Pause& pause, int procs);
void record_other_pause(const Pause& pause);
void record_cycle(const CycleReport& report);

LastCycle last_cycle();
MoreStats more_stats();

}  // namespace weft::gc
