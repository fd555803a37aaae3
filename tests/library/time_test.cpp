// Timers, and the synctest bubble that most of these tests run in.
#include <atomic>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <stdexcept>
#include <thread>
#include <vector>

#include "tests/library/support.hpp"

using Catch::Matchers::ContainsSubstring;
using weft::Time;
namespace synctest = weft::synctest;

TEST_CASE("timers run on the real clock") {
  everywhere([] {
    const Time start = weft::now();
    const weft::Timer timer(1h);
    weft::go([timer] { timer.reset(1ms); });
    CHECK(*timer.chan().recv() >= start + 1ms);
    const weft::Ticker ticker(200us);
    const Time first = *ticker.chan().recv();
    CHECK(*ticker.chan().recv() >= first + 200us);
    const weft::Chan<std::uint64_t> ran;
    weft::after_func(1ms, [ran] { ran.send(weft::goroutine_id()); });
    weft::collect();
    CHECK(*ran.recv() != weft::goroutine_id());
    weft::sleep_until(start + 3ms);
    CHECK(weft::now() >= start + 3ms);
  });
}

TEST_CASE("distant timers fire, unless they are stopped before or after they are sorted") {
  constexpr int kTimers = 900;
  const Time due = weft::now() + 2100ms;
  const weft::Chan<Time> fired(kTimers);
  std::vector<weft::FuncTimer> timers;
  timers.reserve(kTimers);
  for (int i = 0; i < kTimers; ++i) {
    timers.push_back(weft::after_func(i % 3 == 0 ? 2100ms : 1h, [fired] { fired.send(weft::now()); }));
  }
  for (int i = 1; i < kTimers; i += 3) REQUIRE(timers[i].stop());
  for (int i = 0; i < kTimers; i += 3) REQUIRE(*fired.recv() >= due);
  for (int i = 0; i < kTimers; ++i) REQUIRE(timers[i].stop() == (i % 3 == 2));
  CHECK(fired.size() == 0);
}

TEST_CASE("a stopped or reset timer delivers no stale tick") {
  in_bubble([] {
    const weft::Timer timer(1s);
    weft::sleep(2s);
    CHECK(timer.stop());
    CHECK_FALSE(timer.chan().try_recv());
    CHECK_FALSE(timer.reset(1s));
    weft::sleep(2s);
    CHECK(timer.reset(1min));
    const Time due = weft::now() + 1min;
    CHECK(timer.chan().recv() == due);
    CHECK_FALSE(timer.stop());
    CHECK(weft::after(-1s).try_recv());
    CHECK_FALSE(weft::after(weft::Duration::max()).try_recv());
  });
}

TEST_CASE("a ticker drops missed ticks and keeps its phase") {
  in_bubble([] {
    const Time start = weft::now();
    const weft::Ticker ticker(10s);
    weft::sleep(35s);
    CHECK(ticker.chan().recv() == start + 10s);
    CHECK(ticker.chan().recv() == start + 40s);
    ticker.stop();
    weft::sleep(1min);
    CHECK_FALSE(ticker.chan().try_recv().closed());
    ticker.reset(1s);
    CHECK(ticker.chan().recv() == start + 101s);
    CHECK_THROWS_AS(ticker.reset(0s), weft::Panic);
    CHECK_THROWS_AS(weft::Ticker(-1s), weft::Panic);
  });
}

TEST_CASE("timers that are stopped, spent or unreachable keep no memory") {
  const std::size_t before = live_heap();
  weft::run([] {
    weft::WaitGroup fired;
    for (int i = 0; i < weft::test::shortened_if_shaken(50'000); ++i) {
      const weft::Ticker abandoned(1h);
      weft::after_func(1h, [] {}).stop();
      fired.add(1);
      weft::after_func(1us, [&] { fired.done(); });
    }
    fired.wait();
  });
  synctest::run([] {
    for (int i = 0; i < 10'000; ++i) weft::after_func(1h, [] { std::abort(); });
  });
  CHECK(live_heap() < before + 100'000);
}

TEST_CASE("every arming of a function timer is either stopped or run") {
  AT_SEVERAL_PROCS();
  weft::WaitGroup pending;
  pending.add(1);
  const weft::FuncTimer timer = weft::after_func(0s, [&] { pending.done(); });
  const auto churn = [&] {
    for (int i = 0; i < 3000; ++i) {
      pending.add(1);
      if (timer.reset(i % 7 * 1us)) pending.done();
      if (i % 3 == 0 && timer.stop()) pending.done();
      if (i % 1000 == 0) weft::collect();
    }
  };
  std::jthread thread(churn);
  weft::run(churn);
  thread.join();
  pending.wait();
  CHECK_FALSE(timer.stop());
}

TEST_CASE("random uses of timers match a model") {
  const unsigned seed = GENERATE(range(0U, 4U));
  CAPTURE(seed);
  in_bubble([&] {
    Dice dice(seed);
    std::atomic<int> calls = 0;
    int expected_calls = 0;
    const weft::Timer timer(1s);
    const weft::FuncTimer func = weft::after_func(1s, [&] { ++calls; });
    constexpr Time kOff = Time::max();
    Time tick = weft::now() + 1s;
    Time call = tick;
    for (int step = 0; step < 500; ++step) {
      const Time now = weft::now();
      const auto delay = dice.seconds_below(6);
      switch (dice.below(7)) {
        case 0: REQUIRE(timer.stop() == (std::exchange(tick, kOff) != kOff)); break;
        case 1: REQUIRE(timer.reset(delay) == (std::exchange(tick, now + delay) != kOff)); break;
        case 2: REQUIRE(func.stop() == (std::exchange(call, kOff) != kOff)); break;
        case 3: REQUIRE(func.reset(delay) == (std::exchange(call, now + delay) != kOff)); break;
        case 4: {
          const std::optional<Time> received = timer.chan().try_recv();
          REQUIRE(received.value_or(kOff) == (tick <= now ? std::exchange(tick, kOff) : kOff));
          break;
        }
        default: weft::sleep(delay);
      }
      synctest::wait();
      if (call <= weft::now()) ++expected_calls, call = kOff;
      REQUIRE(calls == expected_calls);
    }
  });
}

TEST_CASE("a bubble's clock starts in 2000 and moves only when all are blocked") {
  in_bubble([] {
    const Time start = weft::now();
    CHECK(start.time_since_epoch() == std::chrono::sys_days(std::chrono::year(2000) / 1 / 1).time_since_epoch());
    std::atomic<bool> has_worked = false;
    weft::go([&] {
      weft::blocking([] { weft::sleep(1ms); });
      has_worked = true;
      weft::sleep(1h);
    });
    synctest::wait();
    CHECK(has_worked);
    CHECK(weft::now() == start);
    weft::sleep(24h);
    CHECK(weft::now() == start + 24h);
  });
}

TEST_CASE("waiting for the world outside stops a bubble's clock") {
  const weft::Chan<int> outside;
  const weft::Context real = weft::with_timeout({}, 5ms).first;
  in_bubble([&] {
    const Time start = weft::now();
    const weft::Receiver<Time> fake = weft::after(1s);
    const std::jthread thread([&] { weft::sleep(1ms), outside.send(1); });
    CHECK(weft::select(weft::on_recv(fake), weft::on_recv(outside)) == 1);
    weft::with_cancel(real).first.done().recv();
    CHECK(weft::now() == start);
  });
}

TEST_CASE("a fake deadline under a real one keeps both") {
  const weft::Context far = weft::with_timeout({}, 1h).first;
  const weft::Context near = weft::with_timeout({}, 2ms).first;
  in_bubble([&] {
    const Time start = weft::now();
    const auto [context, cancel] = weft::with_timeout(far, 2h);
    context.done().recv();
    cancel();
    CHECK(weft::now() == start + 2h);
    const weft::Context child = weft::with_timeout(near, 2h).first;
    while (!child.err()) weft::blocking([] { weft::sleep(100us); });
    CHECK(child.err() == weft::ContextError::kDeadlineExceeded);
  });
}

TEST_CASE("sleeping with a contended mutex does not stall the clock") {
  weft::Mutex mutex;
  const bool is_held_outside = GENERATE(false, true);
  in_bubble([&] {
    std::jthread outsider;
    if (is_held_outside) {
      const weft::Chan<weft::Unit> locked(1);
      outsider = std::jthread([&, locked] {
        const std::lock_guard lock(mutex);
        locked.close();
        weft::sleep(2ms);
      });
      while (!is_closed(locked)) weft::yield();
    }
    const Time start = weft::now();
    const weft::Ticker ticker(1ms);
    weft::WaitGroup group;
    for (int i = 0; i < 20; ++i) {
      group.go([&] {
        const std::lock_guard lock(mutex);
        weft::sleep(1h);
      });
    }
    weft::go([] { weft::sleep(1min); });
    group.wait();
    CHECK(weft::now() == start + 20h);
  });
}

TEST_CASE("a bubble waits for an RWMutex or a Once that a plain thread holds") {
  weft::RWMutex table;
  weft::Once once;
  const weft::Chan<weft::Unit> held;
  const auto hold = [&] { held.close(), weft::sleep(2ms); };
  const auto read = [&](auto body) {
    const std::shared_lock lock(table);
    body();
  };
  const auto write = [&](auto body) {
    const std::lock_guard lock(table);
    body();
  };
  const auto call = [&](auto body) { once.call(body); };
  const auto check = [&](auto outside, auto inside) {
    const std::jthread outsider([&] { outside(hold); });
    held.recv();
    CHECK_NOTHROW(synctest::run([&] { inside([] {}); }));
  };
  SECTION("reading") { check(read, write); }
  SECTION("writing") { check(write, read); }
  SECTION("both writing") { check(write, write); }
  SECTION("once") { check(call, call); }
}

TEST_CASE("a sleeper is seen to become runnable") {
  weft::run([] {
    for (int i = 0; i < 5; ++i) {
      const weft::GoroutineTimes before = weft::goroutine_times();
      weft::sleep(200us);
      CHECK((weft::goroutine_times() - before).runnable > 0ns);
    }
  });
}

TEST_CASE("a deadlock in a bubble throws, with stacks") {
  everywhere([] {
    weft::Sender<int> rescue;
    const auto block = [&] {
      const weft::Chan<int> channel;
      rescue = channel;
      channel.recv();
    };
    CHECK_THROWS_WITH(synctest::run(block), ContainsSubstring("all goroutines in bubble are blocked") &&
                                                ContainsSubstring("[chan receive]") &&
                                                ContainsSubstring("time_test.cpp:"));
    rescue.close();
    CHECK_THROWS_WITH(synctest::run([&] { weft::go(block); }), ContainsSubstring("main bubble goroutine has exited"));
    rescue.close();
  });
}

TEST_CASE("a bubble's clock stops when its body returns") {
  CHECK_THROWS_AS(synctest::run([] { weft::go([] { weft::sleep(1s), std::abort(); }); }), synctest::Deadlock);
}

TEST_CASE("misuse of a bubble is an error") {
  CHECK_THROWS_AS(synctest::run([] { throw std::range_error("mine"); }), std::range_error);
  CHECK_THROWS_AS(synctest::wait(), weft::Panic);
  CHECK_THROWS_AS(synctest::run([] { synctest::run([] {}); }), weft::Panic);
  std::optional<weft::Timer> timer;
  std::pair<weft::Context, weft::Cancel> context;
  synctest::run([&] {
    timer.emplace(1s);
    context = weft::with_timeout({}, 1s);
  });
  CHECK_THROWS_WITH(timer->chan().recv(), ContainsSubstring("made in a bubble"));
  CHECK_THROWS_AS(timer->reset(1s), weft::Panic);
  CHECK(timer->stop());
  context.second();
  CHECK(is_closed(context.first.done()));
}

TEST_CASE("goroutines in bubbles side by side wake when a model says") {
  AT_SEVERAL_PROCS();
  std::atomic<int> faults = 0;
  const auto relay = [&](unsigned seed, const weft::Receiver<Time>& in, const weft::Sender<Time>& out) {
    Dice dice(seed);
    for (Time expected = weft::now(); const std::optional<Time> sent = in.recv();) {
      const auto work = dice.seconds_below(10);
      expected = std::max(expected, *sent) + work;
      dice.below(2) == 0 ? weft::sleep(work) : static_cast<void>(weft::with_timeout({}, work).first.done().recv());
      if (weft::now() != expected) ++faults;
      out.send(expected);
    }
    out.close();
  };
  weft::WaitGroup bubbles;
  for (unsigned seed = 0; seed < 4; ++seed) {
    bubbles.go([&, seed] {
      synctest::run([&] {
        constexpr std::size_t kItems = 100;
        weft::Chan<Time> last(kItems);
        for (std::size_t i = 0; i < kItems; ++i) last.send(weft::now());
        last.close();
        for (unsigned stage = 0; stage < 10; ++stage) {
          const weft::Chan<Time> next(kItems);
          weft::go([=, in = std::exchange(last, next)] { relay(seed * 10 + stage, in, next); });
        }
        if (std::distance(last.begin(), last.end()) != kItems) ++faults;
      });
    });
  }
  weft::collect();
  bubbles.wait();
  CHECK(faults == 0);
}
