#include <fmt/format.h>

#include <array>
#include <stdexcept>
#include <string>
#include <weft/diag/metrics.hpp>
#include <weft/gc/collector.hpp>
#include <weft/leakcheck/leaks.hpp>
#include <weft/rt/scheduler.hpp>

#include "rt/goroutine/registry.hpp"
#include "rt/sched/machine.hpp"

namespace weft {
namespace {

struct Metric {
  std::string_view name;
  double (*read)();
};

double number(auto value) { return static_cast<double>(value); }
double number(std::chrono::nanoseconds time) { return std::chrono::duration<double>(time).count(); }

template <auto Field>
double gc_stat() {
  return number(gc_stats().*Field);
}

template <auto Field>
double leak_stat() {
  return number(leak_stats().*Field);
}

double gc_total() {
  const GcStats stats = gc_stats();
  return number(stats.assist_time + stats.worker_time + stats.idle_time + stats.pause_time);
}

constexpr auto kMetrics = std::to_array<Metric>({
    {"/cpu/classes/gc/mark/assist:cpu-seconds", gc_stat<&GcStats::assist_time>},
    {"/cpu/classes/gc/mark/dedicated:cpu-seconds", gc_stat<&GcStats::worker_time>},
    {"/cpu/classes/gc/mark/idle:cpu-seconds", gc_stat<&GcStats::idle_time>},
    {"/cpu/classes/gc/pause:cpu-seconds", gc_stat<&GcStats::pause_time>},
    {"/cpu/classes/gc/total:cpu-seconds", gc_total},
    {"/gc/cycles/forced:gc-cycles", gc_stat<&GcStats::forced_cycles>},
    {"/gc/cycles/total:gc-cycles", gc_stat<&GcStats::cycles>},
    {"/gc/gogc:percent", [] { return number(gc_percent()); }},
    {"/gc/gomemlimit:bytes", [] { return number(memory_limit()); }},
    {"/gc/heap/allocs:bytes", gc_stat<&GcStats::allocated_bytes>},
    {"/gc/heap/goal:bytes", gc_stat<&GcStats::goal_bytes>},
    {"/gc/heap/live:bytes", gc_stat<&GcStats::live_bytes>},
    {"/gc/limiter/last-enabled:gc-cycle", gc_stat<&GcStats::last_limited_cycle>},
    {"/memory/classes/heap/objects:bytes", gc_stat<&GcStats::heap_bytes>},
    {"/leaks/checks:checks", leak_stat<&LeakStats::checks>},
    {"/leaks/confirmations/pause:seconds", leak_stat<&LeakStats::confirmation_time>},
    {"/leaks/confirmations:pauses", leak_stat<&LeakStats::confirmations>},
    {"/leaks/leaked:goroutines", leak_stat<&LeakStats::leaked>},
    {"/leaks/retained:bytes", leak_stat<&LeakStats::retained_bytes>},
    {"/leaks/retracted:goroutines", leak_stat<&LeakStats::retracted>},
    {"/leaks/suspects:goroutines", leak_stat<&LeakStats::suspects>},
    {"/sched/gomaxprocs:threads", [] { return number(max_procs()); }},
    {"/sched/goroutines-created:goroutines", [] { return number(rt::count_goroutines().started); }},
    {"/sched/goroutines:goroutines", [] { return number(num_goroutine()); }},
    {"/sched/threads/total:threads", [] { return number(rt::thread_count()); }},
});

}  // namespace

double metric(std::string_view name) {
  for (const Metric& metric : kMetrics) {
    if (metric.name == name) return metric.read();
  }
  std::string names;
  for (const Metric& metric : kMetrics) names += fmt::format("\n  {}", metric.name);
  throw std::invalid_argument(fmt::format("weft::metric: there is no \"{}\". There are:{}", name, names));
}

}  // namespace weft
