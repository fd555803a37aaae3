#include "bench/harness/harness.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <map>
#include <string>

namespace bench {
namespace {

struct Entry {
  Int default_size;
  void (*run)(Int);
};

std::map<std::string_view, Entry>& workloads() {
  static std::map<std::string_view, Entry> all;
  return all;
}

std::string_view chosen_name;

Int parse_size(std::string_view text) {
  Int size = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), size);
  check(error == std::errc() && end == text.data() + text.size() && size > 0, "SIZE is a whole number above 0");
  return size;
}

}  // namespace

Workload::Workload(std::string_view name, Int default_size, void (*run)(Int)) {
  workloads()[name] = {default_size, run};
}

std::function<void()> choose_workload(int argc, char** argv) {
  const auto found = workloads().find(argc == 2 || argc == 3 ? argv[1] : "");
  if (found == workloads().end()) {
    fmt::print(stderr, "usage: {} NAME [SIZE]; NAME is one of", argv[0]);
    for (const auto& [name, entry] : workloads()) fmt::print(stderr, " {}", name);
    fmt::print(stderr, "\n");
    std::exit(kUnknownWorkload);
  }
  chosen_name = found->first;
  return std::bind_front(found->second.run, argc == 3 ? parse_size(argv[2]) : found->second.default_size);
}

void report(std::string_view figure, double value, std::string_view unit) {
  fmt::print("{}.{} {:.2f} {}\n", chosen_name, figure, value, unit);
  std::fflush(stdout);
}

void report(std::string_view figure, Milliseconds value) { report(figure, value.count(), "ms"); }
void report(std::string_view figure, Microseconds value) { report(figure, value.count(), "us"); }
void report_peak_rss() { report("peak_rss", status_kib("VmHWM") / 1024, "MiB"); }

void report_tail(std::span<Clock::duration> latencies) {
  check(!latencies.empty(), "SIZE gives each worker a request");
  std::sort(latencies.begin(), latencies.end());
  report("p99_9", Microseconds(latencies[latencies.size() * 999 / 1000]));
  report("p99_99", Microseconds(latencies[latencies.size() * 9999 / 10000]));
}

double status_kib(std::string_view field) {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(std::string(field) + ':')) return std::stod(line.substr(field.size() + 1));
  }
  fail("/proc/self/status has the field");
}

void fail(const char* claim) {
  fmt::print(stderr, "does not hold: {}\n", claim);
  std::_Exit(1);  // Other threads are still at work.
}

}  // namespace bench
