#include <atomic>
#include <climits>
#include <memory>
#include <sstream>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "tests/library/support.hpp"

namespace {

weft::Pull<int> count_to(int limit, std::shared_ptr<int> token = nullptr) {
  return weft::pull<int>([limit, token = std::move(token)](auto&& yield) {
    for (int i = 0; i < limit && yield(i); ++i) {
    }
  });
}

}  // namespace

TEST_CASE("a pull yields its values and then stays ended") {
  everywhere([] {
    int steps = 0;
    auto boxes = weft::pull<std::unique_ptr<int>>([&](const auto& yield) {
      while (++steps < 3) yield(std::make_unique<int>(steps));
    });
    CHECK(steps == 0);
    CHECK(**boxes.next() == 1);
    CHECK(steps == 1);
    CHECK(**boxes.next() == 2);
    CHECK_FALSE(boxes.next());
    CHECK_FALSE(boxes.next());
    boxes.stop();
    int sum = 0;
    for (const int value : count_to(5)) sum += value;
    CHECK(sum == 10);
  });
}

TEST_CASE("stopping a pull ends its body and destroys what that holds") {
  everywhere([] {
    for (const bool is_started : {false, true}) {
      const auto token = std::make_shared<int>();
      weft::Pull<int> stopped = count_to(9, token);
      weft::Pull<int> replaced = count_to(9, token);
      std::optional<weft::Pull<int>> destroyed = count_to(9, token);
      if (is_started) stopped.next(), replaced.next(), destroyed->next();
      stopped.stop();
      stopped.stop();
      replaced = count_to(1);
      destroyed.reset();
      CHECK(token.use_count() == 1);
      CHECK_FALSE(stopped.next());
      CHECK(replaced.next() == 0);
    }
    std::vector<bool> answers;
    weft::pull<int>([&](auto yield) { answers = {yield(1), yield(2)}; }).next();
    CHECK(answers == std::vector{false, false});
  });
}

TEST_CASE("a pull's exceptions reach its consumer once") {
  everywhere([] {
    const auto body = [](auto yield) {
      yield(1);
      throw std::range_error("body");
    };
    auto continued = weft::pull<int>(body);
    auto stopped = weft::pull<int>(body);
    continued.next(), stopped.next();
    CHECK_THROWS_AS(continued.next(), std::range_error);
    CHECK_THROWS_AS(stopped.stop(), std::range_error);
    CHECK_FALSE(continued.next());
    CHECK_FALSE(stopped.next());

    weft::Pull<int> recursive;
    recursive = weft::pull<int>([&](auto) { recursive.next(); });
    CHECK_THROWS_AS(recursive.next(), weft::Panic);
    std::optional<weft::Yield<int>> escaped;
    weft::pull<int>([&](auto yield) { escaped = yield; }).next();
    CHECK_THROWS_AS((*escaped)(1), weft::Panic);
  });
}

TEST_CASE("a pull leaves room for timers, collections and other goroutines") {
  AT_SEVERAL_PROCS();
  weft::run([] {
    std::atomic<bool> is_over = false;
    weft::after_func(1ms, [&] { weft::collect(), is_over = true; });
    auto cells = weft::pull<weft::Ptr<long>>([](auto yield) {
      for (long i = 0; yield(weft::make<long>(i)); ++i) {
      }
    });
    long wrong = 0;
    for (long i = 0; !is_over; ++i) wrong += **cells.next() != i ? 1 : 0;
    CHECK(wrong == 0);
  });
}

TEST_CASE("a pull keeps a bubble moving, wherever it was started") {
  auto outside = weft::pull<int>([](auto yield) {
    while (yield(0)) weft::sleep(1ms);
  });
  outside.next();
  in_bubble([&] {
    const weft::Time start = weft::now();
    outside.next();
    for (const int value : weft::pull<int>([](auto yield) {
           for (const int value : count_to(10'000)) yield(value);
           weft::sleep(1h);
         })) {
      if (value % 1000 == 0) weft::sleep(1h);
    }
    CHECK(weft::now() == start + 11h);
  });
}

TEST_CASE("a suspended body's traceback shows its yield") {
  weft::Pull<int> left_behind;
  const auto body = [](auto yield) { yield(0), yield(1); };
  const std::string line = "pull_test.cpp:" + std::to_string(__LINE__ - 1);
  CHECK_THROWS_WITH(weft::synctest::run([&] { (left_behind = weft::pull<int>(body)).next(); }),
                    Catch::Matchers::ContainsSubstring("[coroutine]") && Catch::Matchers::ContainsSubstring(line));
}

TEST_CASE("a pull may be profiled while its sides switch") {
  AT_SEVERAL_PROCS();
  std::atomic<bool> is_profiled = false;
  const std::jthread profiler([&] {
    for (int i = 0; i < 20; ++i) {
      std::ostringstream profile;
      weft::write_profile("goroutine", profile);
    }
    is_profiled = true;
  });
  CHECK(weft::run([&] {
    weft::Pull<int> numbers = count_to(INT_MAX);
    bool is_in_order = true;
    for (int i = 0; !is_profiled; ++i) is_in_order &= numbers.next() == i;
    return is_in_order;
  }));
}

TEST_CASE("pulls that change hands at random match a model") {
  const unsigned seed = GENERATE(range(0U, 2U));
  CAPTURE(seed);
  everywhere([&] {
    struct Modelled {
      weft::Pull<int> pull;
      int next = 0;
      int limit = 0;
    };
    Dice dice(seed);
    std::vector<Modelled> pulls(4);
    for (int step = 0; step < 200; ++step) {
      Modelled& chosen = pulls[dice.below(pulls.size())];
      std::optional<int> value;
      const auto take = [&] { value = chosen.pull.next(); };
      switch (dice.below(8)) {
        case 0: {
          const int limit = dice.below(20);
          const auto body = [limit, step](auto yield) {
            if (step % 3 == 0) weft::lock_os_thread();
            for (const int value : count_to(limit)) {
              if (value % 4 == 0) weft::sleep(1us);
              if (!yield(value)) break;
            }
            weft::unlock_os_thread();
          };
          chosen = {weft::pull<int>(body), 0, limit};
          continue;
        }
        case 1: weft::run(take); break;
        case 2: weft::blocking([&] { std::thread(take).join(); }); break;
        case 3: weft::blocking(take); break;
        case 4: weft::lock_os_thread(), take(), weft::unlock_os_thread(); break;
        default: take();
      }
      REQUIRE(value == (chosen.next < chosen.limit ? std::optional(chosen.next++) : std::nullopt));
    }
  });
}
