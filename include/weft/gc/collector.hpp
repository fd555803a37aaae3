// Steering the collector, and reading what it has done.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <weft/gc/histogram.hpp>

namespace weft {

// Runs a full cycle, and returns once the destructors of what it found dead have run. It gives up on a destructor
// only if that has been blocked on a channel or a lock for a second. It does nothing in a static destructor.
void collect();

// As GOGC: how much the heap may grow over what the last cycle left. Negative turns the trigger off.
void set_gc_percent(int percent);
int gc_percent();

// As GOMEMLIMIT: a soft limit on the heap, the stacks and the runtime's records together. SIZE_MAX is none.
void set_memory_limit(std::size_t bytes);
std::size_t memory_limit();

// Totals since the process started, unless they say otherwise.
struct GcStats {
  std::uint64_t cycles = 0;
  std::uint64_t forced_cycles = 0;
  std::uint64_t last_limited_cycle = 0;  // the last in which assists were waived to spare the program half the CPU
  bool marking = false;                  // now

  std::size_t heap_bytes = 0;      // in objects now, dead ones and declared native memory included
  std::size_t live_bytes = 0;      // as of the last cycle
  std::size_t goal_bytes = 0;      // for the next
  std::size_t resident_bytes = 0;  // heap pages not given back to the kernel
  std::uint64_t allocated_bytes = 0;

  std::chrono::nanoseconds mark_time{};  // by the wall clock; the rest are CPU time, summed over Ps
  std::chrono::nanoseconds assist_time{};
  std::chrono::nanoseconds worker_time{};  // dedicated and fractional
  std::chrono::nanoseconds idle_time{};    // marking on Ps that had nothing to run
  std::chrono::nanoseconds pause_time{};

  Histogram pauses;  // by the wall clock, from asking everyone to stop to letting them go
};

GcStats gc_stats();

// How long the calling goroutine, or plain thread, has spent in mark assists.
std::chrono::nanoseconds assist_time();

}  // namespace weft
