// What cycles have cost: the totals behind gc_stats(), and the line that GODEBUG=gctrace=1 prints.
#pragma once

#include <cstddef>

#include "base/os.hpp"
#include "gc/collector.hpp"
#include "gc/mark/marker.hpp"
#include "gc/pacer.hpp"

namespace weft::gc {

struct CycleReport {
  CycleRecord record;
  Marker::Tally tally;
  std::size_t goal = 0;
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

// In critical sections.
void start_stats();
void record_pause(base::Nanos duration, int procs);
void record_cycle(const CycleReport& report);

LastCycle last_cycle();

}  // namespace weft::gc
