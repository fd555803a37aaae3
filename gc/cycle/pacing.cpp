#include "gc/cycle/pacing.hpp"

#include <algorithm>
#include <mutex>
#include <utility>
#include <weft/gc/collector.hpp>

#include "gc/cycle/state.hpp"
#include "gc/heap/heap.hpp"

namespace weft::gc::pacing {
namespace {

using base::Nanos;

constexpr Nanos kLimiterPeriod = 10 * base::kMillisecond;

struct Controls {
  Pacer pacer;
  CpuLimiter limiter;
  Nanos limiter_updated = base::now();
  Nanos limiter_counted = 0;  // of this cycle's CPU time
  std::size_t record_bytes = 0;
  std::size_t wasted_bytes = 0;  // resident pages that hold no object and are not spare: holes, records, prefaults
};

constinit base::SpinLock lock;

// First used by start(), so no later call can wait on the initialiser's guard.
Controls& controls() {
  static Controls instance;
  return instance;
}

void publish() {
  Controls& self = controls();
  self.pacer.set_percent(plan.percent);
  self.pacer.set_limit(plan.limit, self.record_bytes + self.wasted_bytes);
  plan.trigger = self.pacer.trigger();
  plan.goal = self.pacer.goal();
  plan.expected_work = self.pacer.expected_work();
  plan.limit_binds = self.pacer.limit_binds();
  plan.most_resident = plan.limit - std::min<std::size_t>(plan.limit, self.record_bytes);
}

void update_limiter(Nanos now, Nanos cycle_cpu) {
  Controls& self = controls();
  const int procs = host().procs();
  self.limiter.update(cycle_cpu - std::exchange(self.limiter_counted, cycle_cpu),
                      (now - std::exchange(self.limiter_updated, now)) * procs, procs);
  // With no limit to blame, a fast allocator pays in full: letting it off would only swell the heap.
  plan.limited = self.limiter.limiting() && self.pacer.limit_binds();
}

void update_ratio() {
  plan.assist_ratio = controls().pacer.assist_ratio(state.heap_at_start, state.heap_bytes, state.scan_work);
}

}  // namespace

void set_percent(int percent) {
  const base::Critical critical;
  const std::lock_guard guard(lock);
  plan.percent = std::max(percent, -1);
  publish();
}

void set_limit(std::size_t limit) {
  const base::Critical critical;
  const std::lock_guard guard(lock);
  plan.limit = limit;
  publish();
}

void begin_cycle() {
  const std::lock_guard guard(lock);
  controls().limiter_counted = 0;
  update_limiter(state.mark_start, 0);
  update_ratio();
}

void revise() {
  if (lock.is_locked()) return;
  const std::unique_lock guard(lock, std::try_to_lock);
  if (!guard) return;
  update_ratio();
  if (!controls().pacer.limit_binds()) return;
  const Nanos now = base::now();
  if (now - controls().limiter_updated >= kLimiterPeriod) update_limiter(now, state.assist_time + state.worker_time);
}

void end_cycle(const CycleRecord& record, Nanos pause_time) {
  const std::size_t resident = heap::resident_bytes();
  const std::size_t span_bytes = resident - std::min(resident, heap::spare_bytes());
  const std::lock_guard guard(lock);
  Controls& self = controls();
  update_limiter(base::now(), record.assist_ns + record.worker_ns + pause_time * record.procs);
  self.record_bytes = host().overhead_bytes();
  // Only a heap that has grown to its trigger has filled what holes it can.
  if (!record.forced) self.wasted_bytes = span_bytes - std::min(span_bytes, record.heap_at_end);
  self.pacer.end_cycle(record);
  publish();
}

}  // namespace weft::gc::pacing

namespace weft {

void set_gc_percent(int percent) {
  gc::ensure_started();
  gc::pacing::set_percent(percent);
}

int gc_percent() {
  gc::ensure_started();
  return gc::pacing::plan.percent;
}

void set_memory_limit(std::size_t bytes) {
  gc::ensure_started();
  gc::pacing::set_limit(bytes);
  gc::host().wake_housekeeper();
}

std::size_t memory_limit() {
  gc::ensure_started();
  return gc::pacing::plan.limit;
}

}  // namespace weft
