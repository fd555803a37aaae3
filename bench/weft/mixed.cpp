// Work of other kinds than the scheduler's and the collector's own. peers/go_more has the same for Go.
#include <array>
#include <charconv>
#include <chrono>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <string_view>
#include <thread>
#include <vector>
#include <weft/weft.hpp>

#include "bench/harness/harness.hpp"

namespace bench {
namespace {

void in_parallel(Int workers, const auto& body) {
  weft::WaitGroup group;
  for (Int worker = 0; worker < workers; ++worker) group.go([&body, worker] { body(worker); });
  group.wait();
}

// Four goroutines each count words, which recur about ten times, in a map.
void words(Int n) {
  per_op(n, [&] {
    in_parallel(4, [&](Int worker) {
      const weft::String prefix = "word-";
      weft::Map<weft::String, Int> counts;
      std::uint64_t random = worker + 1;
      for (Int i = 0; i < n / 4; ++i) {
        std::array<char, 20> digits;
        const char* end = std::to_chars(digits.begin(), digits.end(), next_random(random) % (n / 40 + 1)).ptr;
        ++counts[prefix + std::string_view(digits.data(), end)];
      }
      Int total = 0;
      for (const auto& [word, count] : counts) total += count;
      check(total == n / 4, "every word was counted");
    });
  });
}

void stream(Int n, auto wrap, auto unwrap) {
  const weft::Chan<decltype(wrap(0))> values(64);
  Int sum = 0;
  per_op(n, [&] {
    weft::go([=] {
      for (Int i = 0; i < n; ++i) values.send(wrap(i));
      values.close();
    });
    for (const auto& value : values) sum += unwrap(value);
  });
  check(sum == sum_below(n), "every value arrived once");
}

// Values of 512 bytes.
void bulk(Int n) {
  const auto wrap = [](Int i) {
    std::array<Int, 64> value{};
    value.back() = i;
    return value;
  };
  stream(n, wrap, [](const auto& value) { return value.back(); });
}

// Move-only values.
void owned(Int n) {
  stream(
      n, [](Int i) { return std::make_unique<Int>(i); }, [](const auto& value) { return *value; });
}

// A select over 64 channels.
void wide(Int n) {
  Int sum = 0;
  weft::Selector selector;
  for (int i = 0; i < 64; ++i) {
    const weft::Chan<Int> channel(4);
    selector.on_recv(channel, [&](std::optional<Int> value) { sum += *value; });
    weft::go([=] {
      for (Int sent = 0; sent < n / 64; ++sent) channel.send(1);
    });
  }
  per_op(n, [&] {
    while (sum < n / 64 * 64) selector.wait();
  });
}

// Arms n timers in no order, then stops nine in ten and fires the rest.
void timers(Int n) {
  weft::WaitGroup fired;
  per_op(n, [&] {
    in_parallel(4, [&](Int worker) {
      weft::Vector<weft::FuncTimer> armed;
      armed.reserve(n / 4);
      std::uint64_t random = worker + 1;
      for (Int i = 0; i < n / 4; ++i) {
        fired.add(1);
        armed.push_back(
            weft::after_func(std::chrono::hours(1) + weft::Duration(next_random(random)), [&] { fired.done(); }));
      }
      for (Int i = 0; i < n / 4; ++i) {
        if (i % 10 == 0) {
          armed[i].reset({});
        } else {
          check(armed[i].stop(), "it was still armed");
          fired.done();
        }
      }
    });
    fired.wait();
  });
}

// Eight goroutines share a lock, and write once in a thousand times.
void readers(Int n) {
  weft::RWMutex mutex;
  std::array<Int, 2> pair{};
  per_op(n, [&] {
    in_parallel(8, [&](Int) {
      for (Int i = 0; i < n / 8; ++i) {
        if (i % 1000 == 0) {
          const std::lock_guard lock(mutex);
          ++pair[0];
          ++pair[1];
        } else {
          const std::shared_lock lock(mutex);
          check(pair[0] == pair[1], "no write was seen half done");
        }
      }
    });
  });
}

// Ptrs in a standard container, where each is a registered root.
void vector(Int n) {
  per_op(n, [&] {
    in_parallel(4, [&](Int) {
      for (Int round = 0; round < n / 4000; ++round) {
        std::vector<weft::Ptr<Int>> items;
        for (Int i = 0; i < 1000; ++i)
          items.push_back(weft::make<Int>(i));  // NOLINT(performance-inefficient-vector-operation): as in Go
        Int sum = 0;
        for (const auto& item : items) sum += *item;
        check(sum == sum_below(1000), "every item is whole");
      }
    });
  });
}

// Two plain threads allocate and send to a goroutine.
void threads(Int n) {
  const weft::Chan<weft::Ptr<Int>> values(128);
  const auto produce = [&] {
    for (Int i = 0; i < n / 2; ++i) values.send(weft::make<Int>(i));
  };
  Int sum = 0;
  per_op(n, [&] {
    const std::array producers{std::jthread(produce), std::jthread(produce)};
    for (Int i = 0; i < n / 2 * 2; ++i) sum += **values.recv();
  });
  check(sum == 2 * sum_below(n / 2), "every value arrived once");
}

const Workload kWords("words", 3'000'000, words);
const Workload kBulk("bulk", 3'000'000, bulk);
const Workload kOwned("owned", 3'000'000, owned);
const Workload kWide("wide", 300'000, wide);
const Workload kTimers("timers", 1'000'000, timers);
const Workload kReaders("readers", 10'000'000, readers);
const Workload kVector("vector", 10'000'000, vector);
const Workload kThreads("threads", 1'000'000, threads);

}  // namespace
}  // namespace bench
