#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>

namespace weft {

// Counts of durations, in buckets that are exact up to 16 ns and at most an eighth wide from there to 78 hours. The
// last bucket takes everything longer. It is a plain value: it never allocates, and does not synchronise.
class Histogram {
 public:
  static constexpr std::size_t kBuckets = 369;

  struct Bucket {
    std::chrono::nanoseconds lower;  // inclusive
    std::chrono::nanoseconds upper;  // exclusive; nanoseconds::max() for the last bucket
    std::uint64_t count;
  };

  // A negative duration counts as zero.
  void record(std::chrono::nanoseconds duration, std::uint64_t times = 1) noexcept;

  [[nodiscard]] std::uint64_t count() const noexcept { return count_; }

  // The upper bound of the bucket that holds the q-quantile, or zero if nothing is recorded. Throws
  // std::invalid_argument unless q is from 0 to 1.
  [[nodiscard]] std::chrono::nanoseconds quantile(double q) const;

  // Buckets are in rising order. Throws std::out_of_range unless index < kBuckets.
  [[nodiscard]] Bucket bucket(std::size_t index) const;

  // Adds another histogram's counts.
  Histogram& operator+=(const Histogram& other) noexcept;

  friend bool operator==(const Histogram&, const Histogram&) = default;

 private:
  std::array<std::uint64_t, kBuckets> counts_{};
  std::uint64_t count_ = 0;
};

}  // namespace weft
