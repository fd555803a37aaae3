#include "gc/pacer.hpp"

#include <climits>
#include <cmath>
#include <random>

#include "tests/support/catch.hpp"

namespace weft::gc {
namespace {

constexpr std::size_t kMegabyte = 1 << 20;

Pacer after(const CycleRecord& cycle, int percent = 100) {
  Pacer pacer;
  pacer.set_percent(percent);
  pacer.end_cycle(cycle);
  return pacer;
}

}  // namespace

TEST_CASE("workers take a quarter of any number of Ps") {
  for (int procs = 1; procs <= 1024; ++procs) {
    const WorkerPlan plan = plan_workers(procs);
    CHECK(plan.dedicated == procs / 4);
    CHECK(plan.dedicated + plan.fractional * procs == Catch::Approx(procs / 4.0));
  }
}

TEST_CASE("the goal is the survivors plus GOGC percent of them and the roots") {
  CHECK(Pacer().goal() == 4 * kMegabyte);
  CHECK(after({.marked = 1000}, 50).goal() == 2 * kMegabyte);
  CHECK(after({.marked = 100 * kMegabyte}).goal() == 200 * kMegabyte);
  CHECK(after({.marked = 100 * kMegabyte, .root_bytes = 20 * kMegabyte}, 50).goal() == 160 * kMegabyte);
}

TEST_CASE("dying objects add to the goal once") {
  const Pacer pacer = after({.marked = 10 * kMegabyte, .dying = 500 * kMegabyte});
  CHECK(pacer.goal() == 520 * kMegabyte);
  CHECK(pacer.trigger() > 510 * kMegabyte);
}

TEST_CASE("a burst during marking is not multiplied into the goal") {
  const Pacer pacer =
      after({.heap_at_start = 20 * kMegabyte, .heap_at_end = 520 * kMegabyte, .marked = 510 * kMegabyte});
  CHECK(pacer.trigger() > 510 * kMegabyte);
  CHECK(pacer.goal() < 520 * kMegabyte);
}

TEST_CASE("a forced cycle moves the goal but teaches no runway") {
  const Pacer pacer = after({.marked = 100 * kMegabyte, .duration_ns = 1'000'000, .forced = true});
  CHECK(pacer.goal() == 200 * kMegabyte);
  CHECK(pacer.trigger() == 170 * kMegabyte);
}

TEST_CASE("settings take effect at once") {
  Pacer pacer = after({.marked = 100 * kMegabyte});
  pacer.set_percent(-1);
  CHECK(pacer.trigger() == SIZE_MAX);
  pacer.set_limit(INT64_MAX, kMegabyte);  // how Go programs say "no limit"
  CHECK(pacer.trigger() == SIZE_MAX);
  CHECK_FALSE(pacer.limit_binds());
  pacer.set_limit(1100 * kMegabyte, 100 * kMegabyte);
  CHECK(pacer.goal() == 970 * kMegabyte);
  CHECK(pacer.limit_binds());
  pacer.set_percent(300);
  CHECK(pacer.goal() == 400 * kMegabyte);
  CHECK_FALSE(pacer.limit_binds());
}

TEST_CASE("a huge GOGC saturates") { CHECK(after({.marked = std::size_t{1} << 45}, INT_MAX).trigger() == SIZE_MAX); }

TEST_CASE("a cycle that starts past its goal still spreads its work") {
  const Pacer pacer = after({.marked = 100 * kMegabyte, .scan_work = 100 * kMegabyte, .forced = true});
  const double on_time = pacer.assist_ratio(pacer.trigger(), pacer.trigger(), 0);
  CHECK(pacer.assist_ratio(2 * pacer.goal(), 2 * pacer.goal(), 0) == Catch::Approx(2 * on_time));
}

TEST_CASE("any history leaves a usable plan") {
  std::mt19937_64 random(1);
  const auto size = [&] {
    const std::uint64_t shift = random() % 48;
    return random() >> 18 >> shift;
  };
  const auto time = [&] { return static_cast<std::int64_t>(size()); };
  Pacer pacer;
  for (int round = 0; round < 20'000; ++round) {
    pacer.set_percent(static_cast<int>(size() % INT_MAX) - 1);
    const std::size_t overhead = size();
    pacer.set_limit(round % 2 == 0 ? SIZE_MAX : size(), overhead);
    const CycleRecord cycle{size(), size(), size(), size(), size(),         size(),
                            time(), time(), time(), time(), 1 + round % 64, round % 5 == 0};
    pacer.end_cycle(cycle);
    REQUIRE(pacer.trigger() > cycle.marked + cycle.dying);
    REQUIRE(pacer.trigger() <= pacer.goal());

    const std::size_t start = size();
    const std::size_t now = size();
    const std::size_t done = size();
    const double ratio = pacer.assist_ratio(start, now, done);
    REQUIRE(std::isfinite(ratio));
    REQUIRE(ratio > 0);
    REQUIRE(pacer.assist_ratio(start, now + size(), done) >= ratio);
  }
}

TEST_CASE("the limiter lets a burst through, then holds the collector to half the CPU") {
  const int procs = GENERATE(1, 64);
  const std::int64_t tick = std::int64_t{10'000'000} * procs;
  CpuLimiter limiter;
  std::int64_t gc_ns = 0;
  const auto thrash = [&](int ticks) {
    gc_ns = 0;
    for (int i = 0; i < ticks; ++i) {
      const std::int64_t spent = limiter.limiting() ? tick / 4 : tick;
      limiter.update(spent, tick, procs);
      gc_ns += spent;
    }
    return static_cast<double>(gc_ns) / static_cast<double>(tick * ticks);
  };
  limiter.update(0, tick * 100'000, procs);  // A long calm earns no allowance.
  CHECK(thrash(100) == 1);
  CHECK(limiter.limiting());
  CHECK(thrash(1000) == Catch::Approx(0.5).margin(0.002));
  limiter.update(tick, 4 * tick, procs);
  CHECK_FALSE(limiter.limiting());
}

TEST_CASE("the limiter counts a shift that is reported late in full") {
  CpuLimiter limiter;
  limiter.update(500'000'000, 500'000'000, 1);
  limiter.update(0, 500'000'000, 1);
  limiter.update(500'000'000, 0, 1);
  CHECK(limiter.limiting());
}

}  // namespace weft::gc
