#include <algorithm>
#include <functional>
#include <string>
#include <vector>

#include "tests/support/process.hpp"
#include "tests/support/tools.hpp"
#include "tests/types/support.hpp"

namespace weft::test {
namespace {

using namespace std::chrono_literals;
using Catch::Matchers::ContainsSubstring;

// Calls a function from its destructor.
template <class F>
struct Dying {
  explicit Dying(F f) : last_words(std::move(f)) {}
  ~Dying() { last_words(); }
  F last_words;
};

template <class F>
Ptr<Dying<F>> dying(F f) {
  return make<Dying<F>>(std::move(f));
}

TEST_CASE("each destructor runs exactly once, in cycles too, and collect() waits for it") {
  AT_SEVERAL_PROCS();
  struct Ring {
    ~Ring() { ++*runs; }
    std::atomic<int>* runs;
    Ptr<Ring> next;
  };
  std::vector<std::atomic<int>> runs(20000);
  {
    const Collecting collecting;
    run([&] {
      for (std::size_t i = 0; i < runs.size(); i += 2) {
        const Ptr<Ring> ring = make<Ring>(&runs[i]);
        ring->next = make<Ring>(&runs[i + 1], ring);
      }
    });
  }
  for (int round = 0; round < 3; ++round) {
    collect_alone();
    CHECK(std::count(runs.begin(), runs.end(), 1) == 20000);
  }
}

TEST_CASE("collect() waits for a slow destructor") {
  std::atomic<bool> done = false;
  dying([&] {
    sleep(30ms);
    done = true;
  });
  call(GENERATE(true, false), [] { collect(); });
  CHECK(done);
}

TEST_CASE("a destructor may use its members, however many collections it lasts") {
  AT_SEVERAL_PROCS();
  const Chan<bool> result(1);
  run([&] {
    const Chan<Tracked> channel(1);
    channel.send(1);
    dying([result, channel, array = make_array<Tracked>(2), vector = Vector<Tracked>(2), plain = make<int>(7),
           text = make<std::string>(100, 'x'), map = make<Map<int, Tracked>>(Map<int, Tracked>{{1, 1}})] {
      for (int i = 0; i < 3; ++i) {
        collect();
        for (int j = 0; j < 2000; ++j) make<int>(0), make<std::string>(100, 'y');
      }
      result.send(channel.recv()->is_intact() && array[1].is_intact() && vector[1].is_intact() && *plain == 7 &&
                  *text == std::string(100, 'x') && map->at(1).is_intact());
      channel.close();
    });
  });
  collect();
  CHECK(result.recv() == true);
  CHECK(survivors() == 0);
}

TEST_CASE("storage outlasts the elements of other storage, and cycles of storage go too") {
  struct Element {
    ~Element() { *spoiled += inner.empty() || inner[0].is_intact() ? 0 : 1; }
    std::atomic<int>* spoiled;
    Array<Tracked> inner;
    Array<Element> cycle;
  };
  std::atomic<int> spoiled = 0;
  run([&] {
    for (int i = 0; i < 100; ++i) {
      const Array<Element> outer = make_array<Element>(1);
      outer[0].spoiled = &spoiled;
      outer[0].inner = make_array<Tracked>(1);
      if (i % 2 == 0) outer[0].cycle = outer;
    }
  });
  CHECK(survivors() == 0);
  CHECK(spoiled == 0);
}

TEST_CASE("a Weak is empty by the time of its target's destructor") {
  struct Watched {
    ~Watched() { *was_empty = self.expired(); }
    bool* was_empty;
    Weak<Watched> self;
  };
  bool was_empty = false;
  run([&] {
    const Ptr<Watched> watched = make<Watched>(&was_empty);
    watched->self = watched;
  });
  collect();
  CHECK(was_empty);
}

TEST_CASE("what a destructor stores away stays valid") {
  Ptr<int> rescued;
  run([&] { dying([&rescued, number = make<int>(42)] { rescued = number; }); });
  survivors();
  for (int i = 0; i < 5000; ++i) make<int>(0);
  CHECK(*rescued == 42);
}

TEST_CASE("destructors that block do not hold up the others") {
  AT_SEVERAL_PROCS();
  constexpr int kEach = 20;
  WaitGroup begun;
  begun.add(kEach + 1);
  std::atomic<bool> all_begun = false;
  // They wait for each other, so one cycle must find them all: none may begin while they are being made.
  collect_alone();
  dying([&] {
    begun.done();
    while (!all_begun) {
    }
  });
  for (int i = 0; i < kEach; ++i) {
    dying([&] {
      begun.done();
      begun.wait();
      all_begun = true;
    });
  }
  collect_alone();
  CHECK(all_begun);
}

TEST_CASE("collect() gives up on a destructor that waits for its caller") {
  const Chan<int> channel;
  dying([channel] { channel.send(1); });
  collect();
  CHECK(channel.recv() == 1);
}

TEST_CASE("no destructor runs inside make, so one may take a lock that the maker holds") {
  AT_SEVERAL_PROCS();
  Mutex mutex;
  int made = 0;
  int destroyed = 0;
  call(GENERATE(true, false), [&] {
    const std::lock_guard lock(mutex);
    for (const std::uint64_t until = gc_stats().cycles + 3; gc_stats().cycles < until; ++made) {
      dying([&, ballast = make_array<char>(64 << 10)] {
        const std::lock_guard lock(mutex);
        ++destroyed;
      });
    }
  });
  collect_alone();
  CHECK(destroyed == made);
}

TEST_CASE("NativeMemory counts for as long as it is reachable") {
  constexpr std::size_t kBytes = 256 << 20;
  NativeMemory memory(kBytes);
  NativeMemory copy = memory;
  memory = {};
  survivors();
  CHECK(copy.bytes() == kBytes);
  CHECK((gc_stats().live_bytes >= kBytes && gc_stats().live_bytes < 2 * kBytes));
  copy = {};
  survivors();
  CHECK(gc_stats().heap_bytes < kBytes);
}

// Shaken, millions of destructors would take minutes.
TEST_CASE("loops that make garbage with destructors stay in bounded memory", "[unshaken]") {
  LEAVE_OUT_IF(has_tool(), "the tool has its own allocator, and this bounds memory");
  const std::string loop = GENERATE("strings", "slow", "large strings", "wrapped vectors", "native");
  const std::string procs = GENERATE("1", "4");
  const ProcessResult result = run_program("scenario", {.args = {loop}, .env = {"GOMAXPROCS=" + procs}});
  CAPTURE(loop, procs, result);
  REQUIRE(result.ok());
  CHECK(std::stoi(result.out) < 128);  // MiB; each loop goes through more than 500
}

TEST_CASE("misuse is fatal, and says why") {
  const auto [scenario, message] = GENERATE(table<std::string, std::string>({
      {"throw", "last words"},
      {"throw from noexcept", "last words"},
      {"map writes", "fatal error: concurrent map writes"},
  }));
  const ProcessResult result = run_program("scenario", {.args = {scenario}});
  INFO(result);
  CHECK((!result.ok() && !result.timed_out));
  CHECK_THAT(result.err, ContainsSubstring(message));
}

}  // namespace
}  // namespace weft::test
