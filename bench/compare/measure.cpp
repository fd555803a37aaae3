#include "bench/compare/measure.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <iostream>
#include <sstream>

#include "bench/harness/harness.hpp"
#include "tests/support/process.hpp"

namespace bench {
namespace {

void record(const std::string& output, const Contender& contender, std::vector<Figure>& figures) {
  std::istringstream lines(output);
  std::string name;
  std::string unit;
  for (double value = 0; lines >> name >> value >> unit;) {
    auto figure = std::find_if(figures.begin(), figures.end(), [&](const Figure& f) { return f.name == name; });
    if (figure == figures.end()) figure = figures.insert(figure, {name, unit});
    figure->samples[contender.name].push_back(value);
  }
}

bool is_weft(const Contender& contender) { return contender.name == contenders().front().name; }

// Returns whether the contender should run this workload again.
bool run_once(const Plan& plan, const std::string& workload, const Contender& contender, Measurements& measurements) {
  weft::test::ProcessOptions options{.args = {workload}, .env = contender.env, .time_limit = std::chrono::minutes(10)};
  options.env.insert(options.env.end(), plan.env.begin(), plan.env.end());
  if (!plan.size.empty()) options.args.push_back(plan.size);
  const weft::test::ProcessResult result = weft::test::run_command(plan.programs / contender.program, options);
  if (result.ok()) {
    record(result.out, contender, measurements.figures);
    std::cerr << '.';
  } else if (is_weft(contender) || result.exit_code != kUnknownWorkload || !result.err.starts_with("usage:")) {
    std::cerr << '\n' << contender.name << " failed at " << workload << ": " << result;
    measurements.failed = true;
  }
  return result.ok();
}

}  // namespace

const std::vector<Contender>& contenders() {
  const char* const get_boehm = "sudo apt install libgc-dev";
  static const std::vector<Contender> all = {
      {"weft", "weft_bench", "run ./dev bench"},
      {"Go", "go_peer", "put Go 1.26 (https://go.dev/dl) or micromamba on PATH and run ./dev bench", {}, &Target::go},
      {"Boehm", "boehm_peer", get_boehm, {}, &Target::boehm},
      {"Boehm incremental", "boehm_peer", get_boehm, {"GC_ENABLE_INCREMENTAL=1"}},
      {"Boost.Fiber", "fiber_peer", "sudo apt install libboost-fiber-dev"},
  };
  return all;
}

Measurements measure(const Plan& plan) {
  std::vector<Contender> installed = contenders();
  std::erase_if(installed, [&](const Contender& contender) {
    if (exists(plan.programs / contender.program)) return false;
    fmt::print(stderr, "Skipping {}, which is not installed. To get it: {}\n", contender.name, contender.how_to_get);
    return true;
  });

  Measurements measurements;
  int number = 0;
  for (const std::string& workload : plan.workloads) {
    fmt::print(stderr, "[{}/{}] {} ", ++number, plan.workloads.size(), workload);
    std::vector<Contender> running = installed;
    // Taking turns spreads any drift in the machine's speed over all sides.
    for (int run = 0; run < plan.runs; ++run) {
      for (auto contender = running.begin(); contender != running.end();) {
        if (run_once(plan, workload, *contender, measurements)) {
          ++contender;
        } else {
          // Only weft refuses a bad size. Given one, Go's skynet starts goroutines until memory runs out.
          contender = running.erase(contender, is_weft(*contender) ? running.end() : contender + 1);
        }
      }
    }
    fmt::print(stderr, "\n");
  }
  return measurements;
}

}  // namespace bench
