#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <memory>
#include <stdexcept>
#include <thread>
#include <vector>

#include "tests/support/procs.hpp"

using namespace std::chrono_literals;
using weft::WaitGroup;

TEST_CASE("run returns or rethrows what its function does") {
  AT_SEVERAL_PROCS();
  int target = 0;
  CHECK(*weft::run([] { return std::make_unique<int>(7); }) == 7);
  CHECK(&weft::run([&]() -> int& { return target; }) == &target);
  CHECK_THROWS_AS(weft::run([] { throw std::range_error("out"); }), std::range_error);
  CHECK(weft::run(
            [] { return weft::run([] { return weft::blocking([] { return weft::run([] { return 3; }); }); }); }) == 3);
  CHECK(weft::run(weft::goroutine_id) != 0);
}

TEST_CASE("go takes move-only, over-aligned and huge closures, and destroys them") {
  AT_SEVERAL_PROCS();
  struct alignas(256) Aligned {
    int value = 20;
  };
  const auto token = std::make_shared<int>();
  std::atomic<std::uintptr_t> sum = 0;
  WaitGroup group;
  group.go([&sum, token, owned = std::make_unique<int>(1)] { sum += *owned; });
  group.go([&sum, token, wide = Aligned()] {
    const volatile auto address = reinterpret_cast<std::uintptr_t>(&wide);
    sum += wide.value + address % 256;
  });
  std::array<char, 1 << 20> huge{};
  huge.back() = 100;
  group.go([&sum, token, huge] { sum += huge.back(); });
  group.wait();
  CHECK(sum == 121);
  CHECK(token.use_count() == 1);
}

TEST_CASE("a closure whose copy throws starts nothing") {
  struct Uncopyable {
    Uncopyable() = default;
    Uncopyable(const Uncopyable& /*other*/) { throw std::range_error("copy"); }
    void operator()() const { std::abort(); }
  };
  const Uncopyable closure;
  WaitGroup group;
  CHECK_THROWS_AS(weft::go(closure), std::range_error);
  CHECK_THROWS_AS(group.go(closure), std::range_error);
  group.wait();
}

TEST_CASE("a goroutine may ask for a large stack") {
  const weft::Chan<int> result;
  weft::go(weft::StackSize{8 << 20}, [result] {
    std::array<volatile char, 4 << 20> frame;
    frame.front() = 5;
    result.send(frame.front());
  });
  CHECK(result.recv() == 5);
  CHECK_THROWS_AS(weft::go(weft::StackSize{1}, [] {}), std::invalid_argument);
}

TEST_CASE("sleep and after are never early") {
  AT_SEVERAL_PROCS();
  std::atomic<int> early = 0;
  const auto wait_twice = [&](weft::Duration duration) {
    const weft::Time start = weft::now();
    weft::sleep(duration);
    early += weft::now() - start < duration ? 1 : 0;
    early += weft::after(duration).recv().value() - start < 2 * duration ? 1 : 0;
  };
  WaitGroup group;
  for (int i = -1; i < 600; ++i) group.go([&, i] { wait_twice(i * 10us); });
  wait_twice(1ms);
  group.wait();
  CHECK(early == 0);
}

TEST_CASE("a WaitGroup wakes every waiter, refuses a negative count, and may go at once") {
  AT_SEVERAL_PROCS();
  WaitGroup gate;
  WaitGroup waiters;
  CHECK_THROWS_AS(gate.done(), weft::Panic);
  gate.add(1);
  std::atomic<int> passed = 0;
  for (int i = 0; i < 50; ++i) waiters.go([&] { gate.wait(), ++passed; });
  weft::sleep(1ms);
  CHECK(passed == 0);
  gate.done();
  waiters.wait();
  CHECK(passed == 50);

  // Each round parks and wakes threads, so a lost wake-up hangs it.
  const auto rounds = [] {
    int count = 0;
    for (int i = 0; i < 300; ++i) {
      const auto brief = std::make_unique<WaitGroup>();
      brief->go([&] { ++count; });
      if (i % 8 == 0) weft::sleep(20us);
      brief->wait();
    }
    return count;
  };
  CHECK(rounds() == 300);
  CHECK(weft::run(rounds) == 300);
}

TEST_CASE("every goroutine runs once, through overflow and while GOMAXPROCS changes") {
  std::vector<std::atomic<int>> runs(20'000);
  WaitGroup group;
  group.go([&] {
    for (std::size_t i = 0; i < runs.size(); ++i) {
      group.go([&, i] { weft::yield(), ++runs[i]; });
      if (i % 1000 == 0) weft::set_max_procs(static_cast<int>(i / 1000 * 5 % 8 + 1));
    }
  });
  group.wait();
  CHECK(std::count(runs.begin(), runs.end(), 1) == 20'000);
}

TEST_CASE("no kind of busy goroutine starves the others") {
  AT_SEVERAL_PROCS();
  const std::array<void (*)(), 5> steps{[] {}, weft::yield, [] { weft::run([] {}); }, [] { weft::blocking([] {}); },
                                        [] { weft::blocking([] { std::this_thread::yield(); }); }};
  for (const auto step : steps) {
    std::atomic<int> arrived = 0;
    WaitGroup group;
    group.go([&] {
      group.go([&] { ++arrived; });
      group.go([&] { weft::sleep(1ms), ++arrived; });
      while (arrived != 3) step();
    });
    weft::run([&] { ++arrived; });
    group.wait();
    CHECK(arrived == 3);
  }
}

TEST_CASE("a ready goroutine starts on another thread while its waker computes") {
  weft::set_max_procs(4);
  const int elsewhere = weft::run([] {
    int count = 0;
    for (int i = 0; i < 20; ++i) {
      std::atomic<pid_t> thread = 0;
      weft::go([&] { thread = gettid(); });
      while (thread == 0) continue;
      count += thread != gettid() ? 1 : 0;
    }
    return count;
  });
  CHECK(elsewhere == 20);
}
