#include "rt/time/timers.hpp"

#include <mutex>

#include "base/random.hpp"
#include "rt/sched/idle.hpp"
#include "rt/sched/processor.hpp"

namespace weft::rt {

void Timer::arm() {
  Processor* processor = current_processor();
  if (processor == nullptr) {
    const std::span<Processor* const> made = all_processors();  // `procs` may have grown past these.
    processor = made[base::random_below(std::min<std::uint32_t>(procs, made.size()))];
  }
  const base::Nanos due = when;  // It may fire, and be gone, as soon as it is armed.
  if (arm_on(processor->timers)) wake_for_timer(due);
}

bool Timer::arm_on(Timers& timers) {
  owner = &timers;
  const std::lock_guard lock(timers.lock_);
  timers.tree_.insert(timers.tree_.end(), *this);  // Most timeouts are the latest yet.
  if (when >= timers.earliest_.load(std::memory_order_relaxed)) return false;
  timers.earliest_ = when;
  return true;
}

bool Timer::cancel() {
  if (owner == nullptr) return false;
  const std::lock_guard lock(owner->lock_);
  if (!is_linked()) return false;
  owner->tree_.erase(owner->tree_.iterator_to(*this));
  return true;
}

void Timers::fire_due(base::Nanos now) {
  const std::lock_guard lock(lock_);
  for (std::uint32_t i = 0; i < RunQueue::kSize && !tree_.empty() && tree_.begin()->when <= now; ++i) {
    Timer& timer = *tree_.begin();
    tree_.erase(tree_.begin());
    timer.fire(timer);
  }
  earliest_.store(tree_.empty() ? base::kNever : tree_.begin()->when, std::memory_order_relaxed);  // only ever later
}

base::Nanos earliest_timer() {
  base::Nanos earliest = base::kNever;
  for (const Processor* processor : all_processors()) earliest = std::min(earliest, processor->timers.earliest());
  return earliest;
}

}  // namespace weft::rt
