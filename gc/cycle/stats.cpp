#include "gc/cycle/stats.hpp"

#include <fmt/format.h>

#include <mutex>
#include <weft/gc/collector.hpp>

#include "base/fatal.hpp"
#include "base/settings.hpp"
#include "gc/cycle/pacing.hpp"
#include "gc/cycle/state.hpp"
#include "gc/heap/heap.hpp"

namespace weft::gc {
namespace {

using base::Nanos;
using std::chrono::nanoseconds;

constinit base::SpinLock stats_lock;
constinit GcStats totals;
constinit LastCycle last;
constinit Nanos started = 0;

// Milliseconds as Go prints them: whole from 10 up, otherwise two digits, with at most three decimals.
struct Millis {
  Nanos time;
};

std::size_t megabytes(std::size_t bytes) { return bytes >> 20U; }

}  // namespace
}  // namespace weft::gc

template <>
struct fmt::formatter<weft::gc::Millis> {
  static constexpr auto parse(format_parse_context& context) { return context.begin(); }
  static auto format(weft::gc::Millis millis, format_context& context) {
    const auto micros = millis.time / 1000;
    if (micros == 0 || micros >= 10'000) return fmt::format_to(context.out(), "{}", micros / 1000);
    if (micros >= 1000) return fmt::format_to(context.out(), "{}.{}", micros / 1000, micros / 100 % 10);
    if (micros >= 100) return fmt::format_to(context.out(), "0.{}", micros / 10);
    return fmt::format_to(context.out(), "0.{:03}", micros);
  }
};

namespace weft::gc {
namespace {

void print_trace(const CycleReport& report, Nanos total_cpu) {
  const CycleRecord& cycle = report.record;
  const Nanos since_start = (state.mark_start - started) / base::kMillisecond;
  base::print_error(
      "gc {} @{}.{:03}s {}%{}: {}+{}+{} ms clock, {}+{}/{}/{}+{} ms cpu, {}->{}->{} MB, {} MB goal, {} MB stacks, "
      "{} MB globals, {} P{}{}\n",
      std::uint32_t{epoch.cycle}, since_start / 1000, since_start % 1000,
      total_cpu * 100 / ((base::now() - started) * cycle.procs),
      state.is_inquiry ? " (checking for goroutine leaks)" : "", Millis{report.first_pause}, Millis{cycle.duration_ns},
      Millis{report.last_pauses}, Millis{report.first_pause * cycle.procs}, Millis{cycle.assist_ns},
      Millis{cycle.worker_ns}, Millis{cycle.idle_ns}, Millis{report.last_pauses * cycle.procs},
      megabytes(cycle.heap_at_start), megabytes(cycle.heap_at_end), megabytes(cycle.marked), megabytes(report.goal),
      megabytes(report.tally.stacks), megabytes(report.tally.roots - report.tally.stacks), cycle.procs,
      state.cause == Cause::kForced ? " (forced)" : "", pacing::plan.limited ? " (CPU limited)" : "");
}

}  // namespace

void start_stats() { last.ended = started = base::now(); }

void record_pause(Nanos duration, int procs) {
  const std::lock_guard guard(stats_lock);
  totals.pauses.record(nanoseconds(duration));
  totals.pause_time += nanoseconds(duration * procs);
}

void record_cycle(const CycleReport& report) {
  const CycleRecord& cycle = report.record;
  std::unique_lock guard(stats_lock);
  ++totals.cycles;
  if (state.cause == Cause::kForced) ++totals.forced_cycles;
  if (pacing::plan.limited) totals.last_limited_cycle = totals.cycles;
  totals.live_bytes = cycle.marked;
  totals.mark_time += nanoseconds(cycle.duration_ns);
  totals.assist_time += nanoseconds(cycle.assist_ns);
  totals.worker_time += nanoseconds(cycle.worker_ns);
  totals.idle_time += nanoseconds(cycle.idle_ns);
  last = {state.cause, base::now(), cycle.assist_ns + cycle.worker_ns + cycle.idle_ns, cycle.heap_at_end,
          cycle.marked + cycle.dying};
  const nanoseconds total_cpu = totals.assist_time + totals.worker_time + totals.pause_time;
  guard.unlock();
  if (base::settings().debug.gctrace > 0) print_trace(report, total_cpu.count());
}

LastCycle last_cycle() {
  const base::Critical critical;
  const std::lock_guard guard(stats_lock);
  return last;
}

}  // namespace weft::gc

weft::GcStats weft::gc_stats() {
  gc::ensure_started();
  const base::Critical critical;
  const std::lock_guard guard(gc::stats_lock);
  GcStats stats = gc::totals;
  stats.marking = gc::epoch.marking;
  stats.heap_bytes = gc::state.heap_bytes;
  stats.allocated_bytes = stats.heap_bytes + gc::state.freed_bytes;
  stats.goal_bytes = gc::pacing::plan.goal;
  stats.resident_bytes = gc::heap::resident_bytes();
  return stats;
}
