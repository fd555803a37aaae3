// The collector's recent past, cycle by cycle and pause by pause. Both lists are oldest first.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>
#include <weft/base/frame.hpp>

namespace weft {

struct GcCycle {
  std::uint64_t number = 0;
  std::string_view trigger;  // "heap", "memory limit", "forced", "leak check", "periodic", "idle" or "stress"
  std::chrono::steady_clock::time_point start;
  int procs = 0;
  bool cpu_limited = false;  // Assists were waived, to spare the program half the CPU.

  // By the wall clock.
  std::chrono::nanoseconds first_pause{};
  std::chrono::nanoseconds mark_time{};
  std::chrono::nanoseconds last_pause{};

  // Summed over CPUs.
  std::chrono::nanoseconds assist_time{};
  std::chrono::nanoseconds worker_time{};
  std::chrono::nanoseconds idle_time{};
  std::chrono::nanoseconds throttled_time{};  // by the cgroup's quota, since the cycle before ended

  std::size_t heap_at_start = 0;
  std::size_t heap_at_end = 0;
  std::size_t live_bytes = 0;
  std::size_t goal_bytes = 0;
  std::size_t predicted_work = 0;  // bytes to scan
  std::size_t actual_work = 0;
};

// The last 512.
std::vector<GcCycle> recent_cycles();

struct SlowPause {
  std::chrono::steady_clock::time_point start;
  std::chrono::nanoseconds stopping{};  // the part of `total` spent waiting for everyone to stop
  std::chrono::nanoseconds total{};
  bool gave_up = false;  // Someone would not stop, so the rest were let go.

  // Who was last to stop, and where it did. 0 and empty if nobody was late, or the latecomer was a plain thread, was in
  // a system call, or blocked before it noticed the pause.
  std::uint64_t goroutine = 0;
  Frame site;  // the innermost frame of the user's
  std::vector<Frame> stack;
};

// The last 64 pauses, the collector's or not, that took 250 microseconds or more.
std::vector<SlowPause> slow_pauses();

}  // namespace weft
