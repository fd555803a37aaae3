#include "rt/observe/samples.hpp"

#include "base/critical.hpp"
#include "base/sampling.hpp"
#include "rt/goroutine/heritage.hpp"

namespace weft::rt {
namespace {

void sample(base::SampleTable& table, double chance, double delay) {
  base::Critical::enter();  // for the thread's random numbers
  const double weight = base::draw_sample(chance);
  base::Critical::leave();
  if (weight != 0) table.find_here({.labels = label_text(current_heritage())}).add(weight, weight * delay);
}

}  // namespace

void sample_block(WaitReason reason, base::Nanos delay) {
  const bool is_contention = (can_leak(reason) && reason != WaitReason::kCoroutine) || reason == WaitReason::kCollector;
  const base::Nanos rate = block_rate;
  if (!is_contention || rate == 0) return;
  const auto nanoseconds = static_cast<double>(std::max<base::Nanos>(delay, 1));
  sample(block_samples, nanoseconds / static_cast<double>(rate), nanoseconds);
}

void sample_contention(base::Nanos delay) {
  if (const int fraction = mutex_fraction) sample(mutex_samples, 1.0 / fraction, static_cast<double>(delay));
}

}  // namespace weft::rt
