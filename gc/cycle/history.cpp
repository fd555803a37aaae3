#include "gc/cycle/history.hpp"

#include <algorithm>
#include <array>
#include <mutex>

#include "base/stack_frames.hpp"
#include "gc/mutator.hpp"

namespace weft::gc {
namespace {

template <class T, std::size_t Size>
struct Ring {
  T& add() { return items[added++ % Size] = T{}; }

  std::vector<T> copy() {
    std::vector<T> copies;
    copies.reserve(Size);  // There is no malloc under the lock.
    const base::Critical critical;
    const std::lock_guard guard(lock);
    for (std::size_t i = added - std::min(added, Size); i < added; ++i) copies.push_back(items[i % Size]);
    return copies;
  }

  base::SpinLock lock;
  std::size_t added = 0;
  std::array<T, Size> items{};
};

struct PauseRecord {
  base::Nanos start = 0;
  Pause pause;
  std::uint64_t goroutine = 0;
  std::size_t depth = 0;
  std::array<std::uintptr_t, kLatecomerDepth> pcs{};
};

constinit Ring<GcCycle, 512> cycles;
constinit Ring<PauseRecord, 64> pauses;

PauseRecord& pause_at(base::Nanos start) {
  for (PauseRecord& record : pauses.items) {
    if (record.start == start) return record;
  }
  PauseRecord& record = pauses.add();
  record.start = start;
  return record;
}

}  // namespace

void remember_cycle(const GcCycle& cycle) {
  const std::lock_guard guard(cycles.lock);
  cycles.add() = cycle;
}

void remember_slow_pause(base::Nanos start, const Pause& pause) {
  const std::lock_guard guard(pauses.lock);
  pause_at(start).pause = pause;
}

void remember_latecomer(base::Nanos start, std::uint64_t goroutine, base::Pcs pcs) {
  const std::lock_guard guard(pauses.lock);
  PauseRecord& record = pause_at(start);
  record.goroutine = goroutine;
  record.depth = std::min(pcs.size(), kLatecomerDepth);
  std::copy_n(pcs.begin(), record.depth, record.pcs.begin());
}

}  // namespace weft::gc

std::vector<weft::GcCycle> weft::recent_cycles() { return gc::cycles.copy(); }

std::vector<weft::SlowPause> weft::slow_pauses() {
  using std::chrono::nanoseconds;
  std::vector<SlowPause> found;
  for (const gc::PauseRecord& record : gc::pauses.copy()) {
    if (record.pause.time == 0) continue;  // Only its latecomer has reported so far.
    const base::Pcs pcs(record.pcs.data(), record.depth);
    found.push_back({.start = std::chrono::steady_clock::time_point(nanoseconds(record.start)),
                     .stopping = nanoseconds(record.pause.stopping),
                     .total = nanoseconds(record.pause.time),
                     .gave_up = !record.pause.happened,
                     .goroutine = record.goroutine,
                     .site = base::user_frame(pcs),
                     .stack = base::stack_frames(pcs)});
  }
  return found;
}
