// What belongs to one goroutine: its local values and its labels.
#include <array>
#include <atomic>
#include <stdexcept>
#include <string>
#include <thread>

#include "tests/library/support.hpp"

namespace {

struct Farewell {
  ~Farewell() { say(); }
  std::function<void()> say = [] {};
};

const weft::Local<int> kLocalNumber;
const weft::Local<Farewell> kFirst;
const weft::Local<Farewell> kSecond;
const weft::Local<Farewell> kLate;

std::string labels() {
  std::string text;
  for (const weft::Label& label : weft::labels()) text.append(label.key).append("=").append(label.value).append(";");
  return text;
}

}  // namespace

TEST_CASE("local values are destroyed, newest first, before their owner is seen to end") {
  AT_SEVERAL_PROCS();
  std::string order;
  const auto body = [&] {
    kFirst->say = [&] { order += "1"; };
    kSecond->say = [&] {
      weft::sleep(100us);
      order += "2";
      kLate->say = [&] { order += "3"; };
    };
  };
  weft::WaitGroup group;
  const weft::Chan<weft::Unit> ended;
  switch (GENERATE(range(0, 5))) {
    case 0: weft::run(body); break;
    case 1: std::thread(body).join(); break;
    case 2: group.go(body), group.wait(); break;
    case 3: weft::pull<int>([&](auto) { body(); }).next(); break;
    default:
      weft::go([&] {
        body();
        kFirst->say = [&, ended] { order += "1", ended.close(); };
      });
      ended.recv();
  }
  CHECK(order == "231");
}

TEST_CASE("a local value is not inherited, and is the same inside blocking()") {
  everywhere([] {
    weft::blocking([] { *kLocalNumber = 7; });
    weft::collect();
    CHECK(*kLocalNumber == 7);
    CHECK(weft::run([] { return *kLocalNumber; }) == 0);
    for (int i = 0; i < 2; ++i) {
      const weft::Local<int> at_one_address;
      CHECK(++*at_one_address == 1);
    }
  });
}

TEST_CASE("local values follow their goroutines and threads as a model says") {
  AT_SEVERAL_PROCS();
  const std::array<weft::Local<weft::Ptr<int>>, 5> locals;
  std::atomic<int> faults = 0;
  const auto exercise = [&](unsigned seed) {
    Dice dice(seed);
    std::array<int, locals.size()> model{};
    for (int step = 1; step < 300; ++step) {
      const std::size_t i = dice.below(locals.size());
      if ((*locals[i] ? **locals[i] : 0) != model[i]) ++faults;
      *locals[i] = weft::make<int>(model[i] = step);
      dice.below(500) == 0 ? weft::collect() : weft::yield();
    }
  };
  std::jthread thread(exercise, 99);
  weft::WaitGroup group;
  for (unsigned seed = 0; seed < 20; ++seed) group.go([&, seed] { exercise(seed); });
  group.wait();
  thread.join();
  CHECK(faults == 0);
}

TEST_CASE("labels nest, are inherited, and last for one call") {
  everywhere([] {
    const weft::Chan<weft::Unit> go_on;
    const weft::Chan<std::string> inherited;
    weft::with_labels({{"b", std::string(20, 'x')}, {"a", "1"}}, [&] {
      weft::with_labels({{"b", "2"}, {"c", ""}, {"c", "3"}}, [&] {
        weft::go([=] { go_on.recv(), inherited.send(labels()); });
        CHECK(weft::blocking(labels) == "a=1;b=2;c=3;");
      });
      CHECK_THROWS_AS(weft::with_labels({{"a", "0"}}, [] { throw std::range_error(""); }), std::range_error);
      weft::collect();
      CHECK(labels() == "a=1;b=" + std::string(20, 'x') + ";");
    });
    CHECK(labels().empty());
    weft::collect();
    go_on.close();
    CHECK(inherited.recv() == "a=1;b=2;c=3;");
  });
}
