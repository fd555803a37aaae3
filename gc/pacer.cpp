#include "gc/pacer.hpp"

#include <algorithm>
#include <cmath>
#include <concepts>
#include <functional>

namespace weft::gc {
namespace {

constexpr double kKiB = 1024;
constexpr double kMiB = 1024 * kKiB;
constexpr double kUnbounded = 0x1p62;  // No heap is this large; a limit above it is no limit.

constexpr double kMinGoal = 4 * kMiB;  // at GOGC=100
constexpr double kMinHeadroom = 64 * kKiB;
constexpr std::size_t kMinWork = 4096;

// The goal stays this far below the limit, for fragmentation and for cycles that end late.
constexpr double kLimitMargin = 0.03;
constexpr double kMinLimitMargin = kMiB;

// Runways, as shares of the headroom.
constexpr double kShortRunway = 0.05;
constexpr double kPlainRunway = 0.3;
constexpr double kCountedRunway = 0.25;  // a little less, which pays for each object's state byte
constexpr double kLongRunway = 0.85;
constexpr double kRunwayMargin = 1.1;  // over the measured need

// How far past its goal the heap may go, at least, when there is more to scan than expected.
constexpr double kOvershoot = 0.1;

constexpr double real(std::integral auto count) { return static_cast<double>(count); }

std::size_t to_bytes(double bytes) { return bytes >= kUnbounded ? SIZE_MAX : static_cast<std::size_t>(bytes); }

// What the program would have allocated during the cycle had it not assisted. The time that passed before the workers
// woke is in that figure, which is why it is not a ratio to scan work: a cycle with nothing to scan needs a runway too.
double needed_runway(const CycleRecord& cycle, double allocated) {
  const double total = std::max(real(cycle.duration_ns) * cycle.procs, 1.0);
  const double background = real(cycle.worker_ns) + real(cycle.idle_ns);
  const double assists = std::max(real(cycle.assist_ns), 0.0);
  const double mutators = std::max(total - background - assists, total / 100);
  // The background, at its share of the CPU, takes over the assists' work; mutators get the rest of the time that
  // this adds, and the assists' own.
  const double regained = assists / std::max(background / total, kWorkerShare);
  return allocated * (mutators + regained) / mutators;
}

}  // namespace

WorkerPlan plan_workers(int procs) {
  const double workers = kWorkerShare * procs;
  const int dedicated = static_cast<int>(workers);
  return {dedicated, (workers - dedicated) / std::max(procs, 1)};
}

void Pacer::set_percent(int percent) {
  percent_ = percent;
  plan();
}

void Pacer::set_limit(std::size_t limit, std::size_t overhead) {
  heap_limit_ = real(limit - std::min(overhead, limit));
  plan();
}

std::size_t Pacer::expected_work() const { return std::max(scan_work_, kMinWork); }

void Pacer::end_cycle(const CycleRecord& cycle) {
  const double allocated = std::max(real(cycle.heap_at_end) - real(cycle.heap_at_start), 0.0);
  black_ = std::min(allocated, real(cycle.marked));
  traced_ = real(cycle.marked) - black_;
  dying_ = real(cycle.dying);
  roots_ = real(cycle.root_bytes);
  scan_work_ = cycle.scan_work;
  has_cycled_ = true;
  if (!cycle.forced) {
    std::shift_right(needs_.begin(), needs_.end(), 1);
    needs_.front() = needed_runway(cycle, allocated);
    has_needs_ = true;
  }
  plan();
}

void Pacer::plan() {
  const double by_percent = percent_goal();
  const double by_limit = heap_limit_ - std::max(kLimitMargin * heap_limit_, kMinLimitMargin);
  const double occupied = traced_ + black_ + dying_;
  const double goal = std::max(std::min(by_percent, by_limit), occupied + kMinHeadroom);
  limit_binds_ = by_limit < std::min(by_percent, kUnbounded);
  goal_ = to_bytes(goal);
  trigger_ = goal_ == SIZE_MAX ? SIZE_MAX : to_bytes(goal - runway(goal - occupied));
}

double Pacer::percent_goal() const {
  if (percent_ < 0) return kUnbounded;
  const double growth = percent_ / 100.0;
  // Black bytes count up to where they settle on a runway of one share: black = share * (traced + black + roots). That
  // has no solution at a high GOGC, where the heap would feed on its own garbage, so the share stops at GOGC=100's.
  const double share = kCountedRunway * std::min(growth, 1.0);
  const double counted = traced_ + std::min(black_, share / (1 - share) * (traced_ + roots_));
  const double goal = std::max(counted + growth * (counted + roots_), growth * kMinGoal);
  // A burst during marking may have filled that already; leave the next cycle some room.
  return std::max(goal, traced_ + black_ + (goal - traced_) / 4) + dying_;
}

double Pacer::runway(double headroom) const {
  const double plain = kPlainRunway * headroom;
  if (!has_needs_) return plain;
  // Follow a rise at once, and remember a burst that came twice, but not a lone stall.
  auto ranked = needs_;
  std::ranges::sort(ranked, std::greater{});
  const double need = kRunwayMargin * std::max(needs_.front(), ranked[1]);
  // This cycle's black bytes come out of the next one's headroom, so take under half of what the two share.
  const double longest = std::min(kLongRunway * headroom, kLongRunway / (1 + kLongRunway) * (headroom + black_));
  // The further out of reach the need is, the less a long runway is worth. A slope, not a step, so as not to oscillate.
  const double worthwhile = std::max(plain, std::min(longest, 2.25 * longest - need));
  const double shortest = std::min(kShortRunway * headroom, kMinGoal);
  return std::max(shortest, std::min(need, worthwhile));
}

double Pacer::assist_ratio(std::size_t heap_at_start, std::size_t heap_now, std::size_t work_done) const {
  const double start = real(heap_at_start);
  const double now = real(heap_now);
  const double most_work = start + roots_;
  const double expected = std::max(real(expected_work()), has_cycled_ ? 0 : most_work);

  // A large object can carry the heap past its goal before the cycle starts; the work still has to be spread.
  const double late_runway = std::min(real(goal_ - trigger_) / 2, heap_limit_ - start);
  const double goal = std::max(real(goal_), start + std::max(late_runway, kMinHeadroom / 4));
  // Not the remaining work over the remaining runway: work done ahead of time is banked as credit, so it would count
  // twice, and the shortfall would fall due all at once near the goal.
  const double even = expected / (goal - start);

  // Past the goal, the estimate was wrong. Assume more work with each step, up to the whole heap at the ceiling.
  const double overshoot = std::max(kOvershoot * goal, goal - start);
  const double slack = std::max(std::min(overshoot, heap_limit_ - goal), kMinHeadroom);
  const double lateness = std::clamp((now - goal) / slack, 0.0, 1.0);
  const double assumed = std::lerp(expected, std::max(expected, most_work), lateness);
  return std::max(even, (assumed - real(work_done)) / std::max(goal + slack - now, slack / 16));
}

void CpuLimiter::update(std::int64_t gc_ns, std::int64_t total_ns, int procs) {
  const std::int64_t capacity_ns = std::int64_t{1'000'000'000} * std::max(procs, 1);
  // Negative when a long shift ends: earlier updates took its time for the program's, and this takes that back.
  const std::int64_t others_ns = total_ns - gc_ns;
  // The fill may pass the capacity a little. Were that excess dropped, the collector would gain it each time limiting
  // switched on, and settle well above half.
  fill_ns_ = std::clamp<std::int64_t>(fill_ns_ + gc_ns - others_ns, 0, capacity_ns + capacity_ns / 4);
  limiting_ = fill_ns_ >= capacity_ns;
}

}  // namespace weft::gc
