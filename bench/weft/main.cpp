// The workloads of peers/go, written for weft as a user would write them. With TRACE in the environment they run under
// a flight recorder, to show what that costs.
#include <cstdlib>
#include <optional>
#include <weft/weft.hpp>

#include "bench/harness/harness.hpp"

int main(int argc, char** argv) {
  std::optional<weft::Trace> trace;
  if (std::getenv("TRACE") != nullptr) trace.emplace(weft::TraceOptions{.flight_recorder = true});
  weft::run(bench::choose_workload(argc, argv));
}
