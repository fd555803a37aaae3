#include "diag/page/evidence.hpp"

#include <algorithm>
#include <utility>
#include <weft/rt/scheduler.hpp>
#include <weft/rt/times.hpp>

#include "rt/sched/sysmon.hpp"

namespace weft::diag {
namespace {

using std::chrono::nanoseconds;

constexpr nanoseconds kWindow = std::chrono::minutes(1);
constexpr std::size_t kMostRows = 8;

Histogram growth(const Histogram& before, const Histogram& after) {
  Histogram grown;
  for (std::size_t i = 0; i < Histogram::kBuckets; ++i) {
    const Histogram::Bucket bucket = after.bucket(i);
    grown.record(bucket.lower, bucket.count - std::min(bucket.count, before.bucket(i).count));
  }
  return grown;
}

}  // namespace

Evidence Witness::gather() {
  Readings readings;
  Evidence evidence{.procs = max_procs(),
                    .gc_percent = gc_percent(),
                    .memory_limit = memory_limit(),
                    .gc = readings.gc,
                    .goroutines = readings.goroutines(),
                    .payers = top_assist_payers(kMostRows),
                    .types = live_bytes_by_type(),
                    .cycles = recent_cycles(),
                    .pauses = slow_pauses()};
  evidence.types.resize(std::min(evidence.types.size(), kMostRows));

  const std::lock_guard guard(lock_);
  evidence.now = std::chrono::steady_clock::now();
  evidence.uptime = evidence.now.time_since_epoch() - nanoseconds(readings.more.started);
  evidence.window = std::min(kWindow, evidence.uptime);
  if (!evidence.cycles.empty() && evidence.cycles.front().number > 1) {
    evidence.window = std::min(evidence.window, evidence.now - evidence.cycles.front().start);
  }
  const auto is_old = [&](const auto& event) { return event.start < evidence.now - evidence.window; };
  std::erase_if(evidence.cycles, is_old);
  std::erase_if(evidence.pauses, is_old);

  const Totals totals{evidence.uptime, nanoseconds(rt::throttled_time()), scheduling_latencies()};
  if (totals.uptime - newer_.uptime >= kWindow / 2) older_ = std::exchange(newer_, totals);
  evidence.interval = totals.uptime - older_.uptime;
  evidence.throttled = totals.throttled - older_.throttled;
  evidence.latencies = growth(older_.latencies, totals.latencies);
  return evidence;
}

}  // namespace weft::diag
