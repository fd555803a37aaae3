// A program and a collector as flows of bytes, stepped through time under a real Pacer. Background work is banked as
// credit; a mutator spends that first, and scans for itself when it has run out.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "gc/pacer.hpp"

namespace weft::gc {

inline constexpr double kMiB = 1 << 20;

struct Program {
  double live = 100 * kMiB;
  double scannable = 1;  // the share of `live` that holds pointers
  double roots = 0;
  double alloc_rate = 0.3;  // bytes a nanosecond, on each busy P
  int procs = 8;
  double busy = 1;  // the share of Ps that have something to run; the rest mark
};

struct Outcome {
  double goal = 0;
  double trigger = 0;
  double peak = 0;
  double assisted = 0;    // the share of the scanning that mutators did
  double ratio_rise = 1;  // the highest assist ratio over the first
};

class Simulation {
 public:
  static constexpr double kMarkRate = 4;  // bytes a nanosecond on each P
  static constexpr double kWakeUpNs = 50'000;

  Pacer pacer;
  Program program;

  // Runs `cycles` cycles and tells how the last one went.
  Outcome run(int cycles = 1) {
    Outcome outcome;
    for (int i = 0; i < cycles; ++i) outcome = run_cycle();
    return outcome;
  }

  Outcome settle() { return run(30); }

 private:
  static std::size_t bytes(double count) { return static_cast<std::size_t>(count); }
  static std::int64_t ns(double time) { return static_cast<std::int64_t>(time); }

  Outcome run_cycle() {
    Outcome outcome{.goal = static_cast<double>(pacer.goal()), .trigger = static_cast<double>(pacer.trigger())};
    const double start = std::max({heap_, outcome.trigger, program.live});
    const double work = program.live * program.scannable + program.roots;
    const double first_ratio = pacer.assist_ratio(bytes(start), bytes(start), 0);
    const double step = std::max(work / kMarkRate / program.procs, kWakeUpNs) / 500;
    double time = 0;
    double workers = 0;
    double idlers = 0;
    double assists = 0;
    double credit = 0;
    const auto done = [&] { return (workers + idlers + assists) * kMarkRate; };
    for (heap_ = start; done() < work; time += step) {
      const double ratio = pacer.assist_ratio(bytes(start), bytes(heap_), bytes(done()));
      outcome.ratio_rise = std::max(outcome.ratio_rise, ratio / first_ratio);
      const double cpu = step * program.procs;
      double running = cpu * program.busy;
      if (time >= kWakeUpNs) {
        running = std::min(running, cpu * (1 - kWorkerShare));
        workers += cpu * kWorkerShare;
        idlers += cpu * (1 - kWorkerShare) - running;
        credit += (cpu - running) * kMarkRate;
      }
      const double allocated = std::min(running * program.alloc_rate,
                                        (running + credit / kMarkRate) / (1 / program.alloc_rate + ratio / kMarkRate));
      assists += std::max(allocated * ratio - credit, 0.0) / kMarkRate;
      credit = std::max(credit - allocated * ratio, 0.0);
      heap_ += allocated;
    }
    outcome.peak = heap_;
    outcome.assisted = assists * kMarkRate / done();
    heap_ = program.live + outcome.peak - start;
    pacer.end_cycle({.heap_at_start = bytes(start),
                     .heap_at_end = bytes(outcome.peak),
                     .marked = bytes(heap_),
                     .scan_work = bytes(work),
                     .root_bytes = bytes(program.roots),
                     .duration_ns = ns(time),
                     .assist_ns = ns(assists),
                     .worker_ns = ns(workers),
                     .idle_ns = ns(idlers),
                     .procs = program.procs});
    return outcome;
  }

  double heap_ = 0;
};

}  // namespace weft::gc
