#include "weft/gc/histogram.hpp"

#include <algorithm>
#include <cmath>
#include <random>
#include <stdexcept>
#include <vector>

#include "tests/support/catch.hpp"

namespace weft {

using std::chrono::nanoseconds;

TEST_CASE("buckets are narrow, leave no gap, and hold both their ends") {
  Histogram histogram;
  nanoseconds next(0);
  for (std::size_t index = 0; index < Histogram::kBuckets; ++index) {
    const Histogram::Bucket bucket = histogram.bucket(index);
    REQUIRE(bucket.lower == next);
    if (index + 1 < Histogram::kBuckets) CHECK(bucket.upper - next <= std::max(next / 8, nanoseconds(1)));
    next = bucket.upper;
    histogram.record(bucket.lower);
    histogram.record(bucket.upper - nanoseconds(1));
    CHECK(histogram.bucket(index).count == 2);
  }
  CHECK(next == nanoseconds::max());
  CHECK_THROWS_AS(histogram.bucket(Histogram::kBuckets), std::out_of_range);
}

TEST_CASE("quantiles are just above those of the sorted samples") {
  std::mt19937_64 random(GENERATE(1, 2, 3));
  Histogram histogram;
  std::vector<nanoseconds> samples;
  for (int i = 0; i < 100; ++i) {
    const std::uint64_t shift = 17 + random() % 47;
    histogram.record(samples.emplace_back(random() >> shift));
  }
  std::ranges::sort(samples);
  CHECK(histogram.count() == 100);
  for (int percent = 0; percent <= 100; ++percent) {
    const nanoseconds exact = samples[std::max(percent - 1, 0)];
    CHECK(histogram.quantile(percent / 100.0) > exact);
    CHECK(histogram.quantile(percent / 100.0) <= exact + exact / 8 + nanoseconds(1));
  }
}

TEST_CASE("a histogram takes any duration, but only a quantile from 0 to 1") {
  Histogram histogram;
  CHECK(histogram.quantile(0.5) == nanoseconds(0));
  histogram.record(nanoseconds::min());
  histogram.record(nanoseconds::max());
  CHECK(histogram.quantile(0) == nanoseconds(1));
  CHECK(histogram.quantile(1) == nanoseconds::max());
  for (const double q : {-0.1, 99.0, std::nan("")}) CHECK_THROWS_AS(histogram.quantile(q), std::invalid_argument);
}

TEST_CASE("histograms add up") {
  Histogram even;
  Histogram odd;
  Histogram both;
  for (int i = 0; i < 1000; ++i) {
    (i % 2 == 0 ? even : odd).record(nanoseconds(i));
    both.record(nanoseconds(i));
  }
  CHECK(even != both);
  CHECK((even += odd) == both);
}

}  // namespace weft
