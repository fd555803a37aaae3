#include <algorithm>

#include "tests/pacer/simulation.hpp"
#include "tests/support/catch.hpp"

namespace weft::gc {
namespace {

using Catch::Approx;

// What the program allocates while a quarter of the CPU scans everything.
double unassisted_runway(const Program& program) {
  const double mutator_ns = 3 * (program.live * program.scannable + program.roots) / Simulation::kMarkRate;
  return (mutator_ns + Simulation::kWakeUpNs * program.procs) * program.alloc_rate;
}

// Where Go's goal settles: its runway is at most 30% of the headroom, and counts as marked.
double go_goal(const Program& program, double growth) {
  const double share = 0.3 * growth;
  double black = unassisted_runway(program);
  if (share < 1) black = std::min(black, share / (1 - share) * (program.live + program.roots));
  return (1 + growth) * (program.live + black) + growth * program.roots;
}

}  // namespace

TEST_CASE_METHOD(Simulation, "a steady program pays almost no assists and ends at its goal") {
  program.procs = GENERATE(1, 2, 3, 8, 64);
  program.alloc_rate = GENERATE(0.01, 0.3, 1.0);
  program.live = 1000 * kMiB;
  CAPTURE(program.procs, program.alloc_rate);
  const Outcome outcome = settle();
  CHECK(outcome.assisted < 0.01);
  CHECK(outcome.peak <= outcome.goal);
  CHECK(outcome.peak > 0.97 * outcome.goal);
}

TEST_CASE_METHOD(Simulation, "at any rate the heap settles, no higher than Go's, and assists are even") {
  const int percent = GENERATE(25, 100, 400);
  program.alloc_rate = GENERATE(0.1, 0.6, 1.2, 1.6, 2.0, 5.0);
  CAPTURE(percent, program.alloc_rate);
  pacer.set_percent(percent);
  const Outcome outcome = settle();
  CHECK(run().trigger == Approx(outcome.trigger).epsilon(0.01));
  CHECK(outcome.peak < 1.005 * outcome.goal);
  CHECK(outcome.peak < 1.005 * go_goal(program, percent / 100.0));
  CHECK(outcome.ratio_rise < 1.01);
}

TEST_CASE_METHOD(Simulation, "a program that must assist anyway does not also get more cycles") {
  program.alloc_rate = 5;
  const Outcome outcome = settle();
  const double marked = program.live + outcome.peak - outcome.trigger;
  CHECK(outcome.assisted > 0.5);
  CHECK(outcome.peak - outcome.trigger == Approx(0.3 * (outcome.peak - marked)).epsilon(0.02));
}

TEST_CASE_METHOD(Simulation, "idle Ps spare a lone fast allocator its assists") {
  program = {.alloc_rate = 5, .procs = 8, .busy = 1.0 / 8};
  CHECK(settle().assisted < 0.01);
}

TEST_CASE_METHOD(Simulation, "a step in the allocation rate is learnt in one cycle, and unlearnt in a few") {
  const Outcome before = settle();
  program.alloc_rate *= 3;
  const Outcome surprised = run();
  CHECK(surprised.assisted > 0.2);
  CHECK(surprised.peak < 1.005 * surprised.goal);
  CHECK(run().assisted < 0.01);
  settle();
  program.alloc_rate /= 3;
  CHECK(run(6).trigger == Approx(before.trigger).epsilon(0.01));
}

TEST_CASE_METHOD(Simulation, "a lone burst is forgotten, and recurring ones are provided for") {
  const double calm_trigger = settle().trigger;
  const auto burst = [&] {
    program.alloc_rate *= 1.5;
    const Outcome outcome = run();
    program.alloc_rate /= 1.5;
    return outcome;
  };
  CHECK(burst().assisted > 0.1);
  CHECK(run(2).trigger == Approx(calm_trigger).epsilon(0.01));
  burst();
  run(2);
  CHECK(burst().assisted < 0.01);
}

TEST_CASE_METHOD(Simulation, "a heap where everything survives meets no wall of assists") {
  program.alloc_rate = GENERATE(0.3, 5.0);
  settle();
  for (int cycle = 0; cycle < 5; ++cycle) {
    program.live = static_cast<double>(pacer.trigger());
    const Outcome outcome = run();
    CHECK(outcome.ratio_rise < 4);
    CHECK(outcome.peak < 1.2 * outcome.goal);
  }
  program.live /= 100;
  CHECK(run(2).goal < 3 * program.live);
}

TEST_CASE_METHOD(Simulation, "huge stacks buy a larger heap") {
  program = {.live = 10 * kMiB, .roots = 1000 * kMiB};
  const Outcome outcome = settle();
  CHECK(outcome.goal > program.roots);
  CHECK(outcome.peak <= go_goal(program, 1));
  CHECK(outcome.assisted < 0.01);
}

TEST_CASE_METHOD(Simulation, "with next to nothing to scan, the runway covers the workers' waking") {
  program = {.live = 200 * kMiB, .scannable = 0, .roots = 20'000, .alloc_rate = 5, .procs = GENERATE(1, 2, 64)};
  const Outcome outcome = settle();
  CHECK(outcome.goal - outcome.trigger > Simulation::kWakeUpNs * program.procs * program.alloc_rate);
  CHECK(outcome.peak <= outcome.goal);
  CHECK(outcome.trigger > 0.95 * outcome.goal);

  program.scannable = 1;  // ten thousand times the expected work
  const Outcome surprised = run();
  CHECK(surprised.peak < 1.11 * surprised.goal);
}

TEST_CASE_METHOD(Simulation, "the heap stays under a memory limit") {
  const double limit = GENERATE(120, 150, 250) * kMiB;
  pacer.set_percent(GENERATE(-1, 200));
  program.alloc_rate = GENERATE(0.3, 5.0);
  pacer.set_limit(static_cast<std::size_t>(limit + 30 * kMiB), static_cast<std::size_t>(30 * kMiB));
  run();
  for (int cycle = 0; cycle < 10; ++cycle) CHECK(run().peak < limit);
  CHECK(pacer.limit_binds());
  CHECK(run().peak > 0.9 * limit);
}

TEST_CASE_METHOD(Simulation, "over the limit, cycles run back to back and the heap hardly grows") {
  pacer.set_limit(static_cast<std::size_t>(program.live / 2), 0);
  CHECK(settle().peak < 1.01 * program.live);
  CHECK(pacer.limit_binds());
}

}  // namespace weft::gc
