// A bucket's index is its duration as a tiny floating-point number: an exponent, then three bits of mantissa.
#include "weft/gc/histogram.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <stdexcept>

namespace weft {
namespace {

using std::chrono::nanoseconds;

constexpr std::size_t kSteps = 8;  // buckets for each doubling

constexpr std::size_t index_of(std::uint64_t ns) {
  const auto shift = static_cast<std::size_t>(std::bit_width(ns / (2 * kSteps)));
  return shift * kSteps + (ns >> shift);
}

constexpr nanoseconds lower_bound_of(std::size_t index) {
  return nanoseconds(index < kSteps ? index : (kSteps + index % kSteps) << (index / kSteps - 1));
}

static_assert(index_of(std::uint64_t{1} << 48) == Histogram::kBuckets - 1);

}  // namespace

void Histogram::record(nanoseconds duration, std::uint64_t times) noexcept {
  const auto ns = static_cast<std::uint64_t>(std::max(duration, nanoseconds::zero()).count());
  counts_[std::min(index_of(ns), kBuckets - 1)] += times;
  count_ += times;
}

nanoseconds Histogram::quantile(double q) const {
  if (std::isnan(q) || q < 0 || q > 1) throw std::invalid_argument("weft: a quantile must be from 0 to 1, as in 0.99");
  if (count_ == 0) return nanoseconds::zero();
  // Shaved, or 0.07 * 100, which comes out a hair above 7, would round up to 8.
  const double rank = std::max(1.0, q * static_cast<double>(count_) * (1 - 1e-15));
  std::size_t index = 0;
  for (std::uint64_t seen = counts_[0]; static_cast<double>(seen) < rank && index + 1 < kBuckets;) {
    seen += counts_[++index];
  }
  return bucket(index).upper;
}

Histogram::Bucket Histogram::bucket(std::size_t index) const {
  const std::uint64_t count = counts_.at(index);
  return {lower_bound_of(index), index + 1 < kBuckets ? lower_bound_of(index + 1) : nanoseconds::max(), count};
}

Histogram& Histogram::operator+=(const Histogram& other) noexcept {
  for (std::size_t index = 0; index < kBuckets; ++index) counts_[index] += other.counts_[index];
  count_ += other.count_;
  return *this;
}

}  // namespace weft
