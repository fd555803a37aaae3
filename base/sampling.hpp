// Choosing samples. An event that is kept with some chance stands for 1/chance events, so sums of weights are unbiased
// however the chance is arrived at.
#pragma once

#include <algorithm>

#include "base/os.hpp"
#include "base/random.hpp"

namespace weft::base {

// Above 0 and below 1.
inline double random_fraction() {
  constexpr std::uint32_t kSteps = 1U << 31U;
  return (random_below(kSteps) + 0.5) / kSteps;
}

// The event's weight, or 0 if it is not kept.
inline double draw_sample(double chance) {
  if (chance >= 1) return 1;
  return random_fraction() < chance ? 1 / chance : 0;
}

// Keeps as many of one P's events as it can while recording them takes a thousandth of the time. Larger events have
// better chances.
class SampleBudget {
 public:
  // As draw_sample(). `amount` is positive.
  double draw(double amount, Nanos now) {
    const double interval = cost_ * kTimePerCost;
    const auto elapsed = static_cast<double>(now - last_);
    last_ = now;
    gap_ += (std::min(elapsed, 4 * kMemory * interval) - gap_) / kMemory;
    amount_ += (amount - amount_) / kMemory;
    return draw_sample(std::max(kLeastChance, amount / amount_ * gap_ / interval));
  }

  // Recording took this long. A thread that lost its CPU meanwhile must not count for much.
  void charge(Nanos cost) { cost_ += (std::min(static_cast<double>(cost), 3 * cost_) - cost_) / 8; }

 private:
  static constexpr double kTimePerCost = 1000;
  static constexpr double kMemory = 64;  // of the averages, in events
  static constexpr double kLeastChance = 1.0 / 1024;

  Nanos last_ = 0;
  // Moving averages.
  double gap_ = 0;
  double amount_ = 0;
  double cost_ = 3 * kMicrosecond;
};

}  // namespace weft::base
