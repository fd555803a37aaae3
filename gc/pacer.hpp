// When a cycle starts, where the heap should stand when it ends, and what an allocation owes meanwhile. This is pure
// arithmetic with no clock, atomic or allocation; the caller serialises changes. Always trigger() <= goal().
//
// The goal is Go's: the survivors, plus GOGC percent of the survivors and the roots. The trigger comes one runway
// earlier, the runway being what the program would allocate while the background workers marked with no help.
//
// What is allocated during marking survives, so a longer runway raises the next goal. Go bounds that by keeping the
// runway within 30% of the headroom (the way from the survivors to the goal). Here the bound is on the goal instead,
// which counts fewer of those bytes than Go's could. The runway may then be twice Go's at the same peak, which spares
// more programs their assists and costs more frequent cycles. A program that would assist even so gains nothing from
// those cycles, and gets a plain runway.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace weft::gc {

// The background workers' share of all CPU time during marking.
inline constexpr double kWorkerShare = 0.25;

struct CycleRecord {
  std::size_t heap_at_start = 0;
  std::size_t heap_at_end = 0;   // in use when marking ended
  std::size_t marked = 0;        // survivors: traced, or allocated during marking
  std::size_t dying = 0;         // not in `marked`: dead objects kept one more cycle for their destructors
  std::size_t scan_work = 0;     // bytes scanned, heap and roots
  std::size_t root_bytes = 0;    // stacks and registered roots
  std::int64_t duration_ns = 0;  // of marking, by the wall clock; the next three are sums over Ps
  std::int64_t assist_ns = 0;
  std::int64_t worker_ns = 0;  // dedicated and fractional
  std::int64_t idle_ns = 0;    // marking on Ps that had nothing to run
  int procs = 1;
  bool forced = false;  // not started by the trigger, so its timing teaches nothing
};

// dedicated + fractional * procs is kWorkerShare * procs.
struct WorkerPlan {
  int dedicated = 0;
  double fractional = 0;  // a share of each P's time
};

WorkerPlan plan_workers(int procs);

class Pacer {
 public:
  Pacer() { plan(); }

  // GOGC; negative is off.
  void set_percent(int percent);
  // GOMEMLIMIT (SIZE_MAX for none), of which `overhead` goes to runtime memory that is not heap objects.
  void set_limit(std::size_t limit, std::size_t overhead);

  // Both are SIZE_MAX when GOGC is off and there is no limit.
  [[nodiscard]] std::size_t goal() const { return goal_; }
  [[nodiscard]] std::size_t trigger() const { return trigger_; }
  // Whether the limit asks for a smaller heap than GOGC does.
  [[nodiscard]] bool limit_binds() const { return limit_binds_; }
  // The bytes that the next cycle should have to scan; never 0.
  [[nodiscard]] std::size_t expected_work() const;

  // Scan bytes owed for each byte allocated: positive and finite. `work_done` counts everyone's scanning in this cycle.
  // It is constant while the cycle goes to plan, and climbs smoothly once the heap is past its goal, so ask again as
  // the heap grows.
  [[nodiscard]] double assist_ratio(std::size_t heap_at_start, std::size_t heap_now, std::size_t work_done) const;

  void end_cycle(const CycleRecord& cycle);

 private:
  void plan();
  [[nodiscard]] double percent_goal() const;
  [[nodiscard]] double runway(double headroom) const;

  int percent_ = 100;
  double heap_limit_ = static_cast<double>(SIZE_MAX);  // the limit less the overhead

  // What the last cycle left, in bytes. They are doubles so that no product overflows.
  double traced_ = 0;
  double black_ = 0;  // allocated during marking
  double dying_ = 0;
  double roots_ = 0;
  std::size_t scan_work_ = 0;
  bool has_cycled_ = false;

  std::array<double, 6> needs_{};  // the runways that recent cycles would have needed, newest first
  bool has_needs_ = false;

  std::size_t goal_ = 0;
  std::size_t trigger_ = 0;
  bool limit_binds_ = false;
};

// Keeps the collector from starving a program whose live heap is near its limit. A bucket fills with the collector's
// time and drains with everyone else's, and holds a second for each P: so over any stretch, the collector is at most
// that far ahead of the program, provided that assists are waived while limiting().
class CpuLimiter {
 public:
  // The time since the last update: the collector's (not counting idle Ps' marking), and wall time times `procs`.
  void update(std::int64_t gc_ns, std::int64_t total_ns, int procs);
  [[nodiscard]] bool limiting() const { return limiting_; }

 private:
  std::int64_t fill_ns_ = 0;
  bool limiting_ = false;
};

}  // namespace weft::gc
