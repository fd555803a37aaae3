// The pacer's answers, kept where allocators can read them without a lock.
#pragma once

#include <cstddef>

#include "base/spin.hpp"
#include "gc/pacer.hpp"

namespace weft::gc::pacing {

struct alignas(base::kCacheLine) Plan {
  base::Relaxed<std::size_t> trigger;
  base::Relaxed<std::size_t> goal;
  base::Relaxed<double> assist_ratio;  // scan bytes owed for each byte allocated
  base::Relaxed<bool> limited;         // assists are waived, or the program would get less than half the CPU
  base::Relaxed<std::size_t> expected_work;
  base::Relaxed<bool> limit_binds;
  base::Relaxed<int> percent;
  base::Relaxed<std::size_t> limit;
  base::Relaxed<std::size_t> most_resident;  // what the limit leaves for heap pages
};
inline constinit Plan plan;

void set_percent(int percent);
void set_limit(std::size_t limit);

// In the first pause.
void begin_cycle();
// Brings the assist ratio up to date during marking, unless someone else is doing so.
void revise();
// `pause_time` is by the wall clock.
void end_cycle(const CycleRecord& record, base::Nanos pause_time);

}  // namespace weft::gc::pacing
