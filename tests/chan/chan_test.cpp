#include <algorithm>
#include <array>
#include <atomic>
#include <deque>
#include <memory>
#include <random>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "tests/support/process.hpp"
#include "tests/support/procs.hpp"

using namespace std::chrono_literals;
using namespace weft;

namespace {

// Its move throws when the shared fuse burns down to zero.
struct Fragile {
  Fragile(int value, std::atomic<int>& fuse) : value(value), fuse(&fuse) {}
  // NOLINTNEXTLINE(performance-noexcept-move-constructor): throwing is the point
  Fragile(Fragile&& other) : value(other.value), fuse(other.fuse) {
    if (--*fuse == 0) throw std::range_error("move");
    other.value = -1;
  }

  int value;
  std::atomic<int>* fuse;
};

struct Sleepy {
  explicit Sleepy(int value) : value(make<int>(value)) {}
  Sleepy(Sleepy&& other) noexcept : value(make<int>(*other.value)) { sleep(1us); }

  Ptr<int> value;
};

struct alignas(512) Wide {
  std::array<int, 2000> numbers;
};

}  // namespace

TEST_CASE("close wakes everyone, keeps buffered values, and refuses what Go does") {
  AT_SEVERAL_PROCS();
  const Chan<int> full(1);
  const Chan<int> empty;
  full.send(1);
  std::atomic<int> woken = 0;
  WaitGroup group;
  for (int i = 0; i < 5; ++i) {
    group.go([&] { woken += empty.recv() ? 0 : 1; });
    group.go(
        [&] { select(on_recv(empty, [&](std::optional<int> value) { woken += value ? 0 : 1; }), on_recv(after(1h))); });
    group.go([&, i] {
      try {
        i % 2 == 0 ? full.send(2) : static_cast<void>(select(on_send(full, 2), on_recv(Chan<int>::nil())));
      } catch (const Panic&) {
        ++woken;
      }
    });
  }
  sleep(2ms);
  CHECK(woken == 0);
  full.close();
  empty.close();
  group.wait();
  CHECK(woken == 15);
  CHECK(std::vector(full.begin(), full.end()) == std::vector{1});
  CHECK_THROWS_AS(full.send(1), Panic);
  CHECK_THROWS_AS(full.close(), Panic);
  CHECK_THROWS_AS(Chan<int>::nil().close(), Panic);
  CHECK_THROWS_AS(Chan<int>(~std::size_t{0}), Panic);
}

TEST_CASE("a channel behaves as a bounded queue") {
  const std::size_t capacity = GENERATE(0U, 1U, 3U, 16U);
  std::mt19937 random(capacity);
  const Chan<std::string> channel(capacity);
  std::deque<std::string> model;
  for (int i = 0; i < 1000; ++i) {
    if (random() % 2 == 0) {
      const std::string text = std::to_string(random()) + " is too long to be a small string";
      std::string value = text;
      const bool is_sent = select(on_send(channel, std::move(value)), otherwise()) == 0;
      REQUIRE(is_sent == (model.size() < capacity));
      REQUIRE(value == (is_sent ? "" : text));  // NOLINT(bugprone-use-after-move): it is taken only if chosen
      if (is_sent) model.push_back(text);
    } else if (model.empty()) {
      REQUIRE(select(otherwise(), on_recv(channel)) == 0);
    } else {
      REQUIRE(channel.recv() == model.front());
      model.pop_front();
    }
    REQUIRE(channel.size() == model.size());
  }
}

TEST_CASE("waiters are served in the order in which they came") {
  AT_SEVERAL_PROCS();
  std::vector<int> sent;
  std::vector<int> received(4);
  synctest::run([&] {
    const Chan<int> from(1);
    const Chan<int> to;
    for (int i = 0; i < 4; ++i) {
      go([=] { from.send(i); });
      go([&, i] { received[i] = to.recv().value(); });
      synctest::wait();
    }
    for (int i = 0; i < 4; ++i) sent.push_back(from.recv().value()), to.send(i);
    synctest::wait();
  });
  CHECK(sent == std::vector{0, 1, 2, 3});
  CHECK(received == sent);
}

TEST_CASE("goroutines and threads, selecting or not, pass each value once and in order") {
  AT_SEVERAL_PROCS();
  const std::size_t capacity = GENERATE(0U, 3U);
  constexpr int kEach = 400;
  const std::array channels{Chan<std::unique_ptr<int>>(capacity), Chan<std::unique_ptr<int>>(capacity)};
  std::vector<std::atomic<int>> seen(4 * kEach);
  std::atomic<int> disorder = 0;
  const auto produce = [&](int id) {
    std::mt19937 random(id);
    for (int i = id * kEach; i < (id + 1) * kEach; ++i) {
      auto value = std::make_unique<int>(i);
      if (random() % 2 == 0) channels[random() % 2].send(std::exchange(value, nullptr));
      while (value)
        select(on_send(channels[0], std::move(value)), on_send(channels[1], std::move(value)), on_recv(after(20us)));
    }
  };
  const auto consume = [&] {
    std::array<Receiver<std::unique_ptr<int>>, 2> open{channels[0], channels[1]};
    std::array<std::array<int, 4>, 2> last{};
    const auto from = [&](int side) {
      return on_recv(open[side], [&, side](std::optional<std::unique_ptr<int>> value) {
        if (!value) return static_cast<void>(open[side] = {});
        ++seen[**value];
        disorder += std::exchange(last[side][**value / kEach], **value) > **value ? 1 : 0;
      });
    };
    while (open[0] || open[1]) select(from(0), from(1), on_recv(after(30us)));
  };
  WaitGroup producers;
  WaitGroup consumers;
  std::thread thread(consume);
  for (int id = 1; id < 4; ++id) producers.go([&, id] { produce(id); }), consumers.go(consume);
  produce(0);
  producers.wait();
  for (const auto& channel : channels) channel.close();
  consumers.wait();
  thread.join();
  CHECK(std::count(seen.begin(), seen.end(), 1) == 4 * kEach);
  CHECK(disorder == 0);
}

TEST_CASE("whichever move throws, the value arrives once or its sender is told") {
  AT_SEVERAL_PROCS();
  const std::size_t capacity = GENERATE(0U, 1U);
  const bool selects = GENERATE(false, true);
  enum Way { kPlainly, kInRange, kWithContext };
  const Way way = GENERATE(kPlainly, kInRange, kWithContext);
  for (int moves = 1; moves < 10; ++moves) {
    std::atomic<int> fuse = moves;
    const Chan<Fragile> channel(capacity);
    std::vector<int> sent;
    std::vector<int> received;
    WaitGroup group;
    group.go([&] {
      for (int i = 0; i < 4; ++i) try {
          selects ? static_cast<void>(select(on_send(channel, Fragile(i, fuse)))) : channel.send(Fragile(i, fuse));
          sent.push_back(i);
        } catch (const std::range_error&) {
        }
      channel.close();
    });
    bool is_open = true;
    const auto keep = [&](const std::optional<Fragile>& got) {
      is_open = got.has_value();
      if (is_open) received.push_back(got->value);
    };
    while (is_open) try {
        if (way == kWithContext) keep(channel.recv(Context()));
        if (way == kInRange) {
          for (const Fragile& got : channel) received.push_back(got.value);
        }
        selects ? static_cast<void>(select(on_recv(channel, keep))) : keep(channel.recv());
      } catch (const std::range_error&) {
      }
    group.wait();
    REQUIRE(received == sent);
    REQUIRE(sent.size() >= 3);
  }
}

TEST_CASE("values may be large and over-aligned, or block and allocate as they move") {
  AT_SEVERAL_PROCS();
  const Chan<Wide> wide(3);
  const Chan<Sleepy> sleepy(2);
  WaitGroup group;
  for (int i = 1; i <= 8; ++i) group.go([&, i] { sleepy.send(Sleepy(i)), wide.send({{i}}); });
  int sum = 0;
  for (int i = 0; i < 8; ++i) sum += *sleepy.recv()->value + 100 * wide.recv()->numbers[0];
  group.wait();
  CHECK(sum == 3636);
}

TEST_CASE("values left in a dead channel are destroyed once") {
  const auto token = std::make_shared<int>();
  {
    const Chan<std::shared_ptr<int>> channel(3);
    for (int i = 0; i < 3; ++i) channel.send(token);
    channel.recv();
    channel.send(token);
    collect();
    CHECK(token.use_count() == 4);
  }
  collect();
  collect();
  CHECK(token.use_count() == 1);
}

TEST_CASE("select chooses uniformly among the cases that are ready") {
  const Chan<int> closed;
  const Chan<Unit> roomy(6000);
  const Chan<int> silent;
  closed.close();
  std::array<int, 7> counts{};
  for (int i = 0; i < 6000; ++i) {
    ++counts[select(on_recv(closed), on_recv(closed), on_send(roomy, Unit{}), on_recv(silent), on_send(silent, 1),
                    on_recv(Chan<int>::nil()), otherwise())];
  }
  CHECK(counts[0] + counts[1] + counts[2] == 6000);
  CHECK(*std::min_element(counts.begin(), counts.begin() + 3) > 1700);  // eight standard deviations
  CHECK(select(on_send(silent, 1), on_recv(silent), on_recv(after(1ms))) == 2);
}

TEST_CASE("the usual spellings compile, and mean what they say") {
  const auto result = test::run_program("spellings");
  INFO(result);
  CHECK(result.out == "1 2 text 3 4 0\n");
}
