// Allocation and collection.
#include <algorithm>
#include <array>
#include <cstdint>
#include <weft/weft.hpp>

#include "bench/harness/harness.hpp"

namespace bench {
namespace {

using weft::Ptr;

// Prints what the collector has cost so far.
void report_collector() {
  report("assist_cpu", weft::metric("/cpu/classes/gc/mark/assist:cpu-seconds") * 1e3, "ms");
  report("gc_cpu", weft::metric("/cpu/classes/gc/total:cpu-seconds") * 1e3, "ms");
  report("pause_p99", Microseconds(weft::gc_stats().pauses.quantile(0.99)));
  report_peak_rss();
}

struct Tree {
  Ptr<Tree> left;
  Ptr<Tree> right;

  [[nodiscard]] Int count() const { return left ? 1 + left->count() + right->count() : 1; }
};

Ptr<Tree> grow(Int depth) {
  if (depth == 0) return weft::make<Tree>();
  return weft::make<Tree>(grow(depth - 1), grow(depth - 1));
}

// Keeps one deep tree while a goroutine for each even depth builds and drops smaller ones.
void trees(Int deepest) {
  const auto start = Clock::now();
  const Ptr<Tree> kept = grow(deepest);
  weft::WaitGroup group;
  for (Int depth = 4; depth <= deepest; depth += 2) {
    group.go([=] {
      for (Int i = 0; i < Int{1} << (deepest - depth + 4); ++i) {
        check(grow(depth)->count() == (Int{2} << depth) - 1, "a tree is whole");
      }
    });
  }
  group.wait();
  check(kept->count() == (Int{2} << deepest) - 1, "the kept tree is whole");
  report("time", Milliseconds(Clock::now() - start));
  report_collector();
}

// Keeps the last 200,000 messages of 1 KiB, so that every object survives and then dies.
void window(Int n) {
  const auto kept = weft::make_array<weft::Array<std::uint8_t>>(200'000);
  Clock::duration worst{};
  per_op(n, [&] {
    for (Int i = 0; i < n; ++i) {
      const auto start = Clock::now();
      const auto message = weft::make_array<std::uint8_t>(1024);
      message[0] = static_cast<std::uint8_t>(i);
      kept[i % kept.size()] = message;
      worst = std::max(worst, Clock::now() - start);
    }
  });
  check(kept[(n - 1) % kept.size()][0] == static_cast<std::uint8_t>(n - 1), "the last message is kept");
  report("worst", Microseconds(worst));
  report_collector();
}

struct Entry {
  Int key;
  Ptr<Tree> value;
};

using Table = weft::Array<Ptr<Entry>>;
constexpr Int kWorkers = 4;
constexpr Int kSlots = 62'500;

// A request builds 31 nodes and reads one entry; every tenth replaces that entry.
void serve(const Table& table, std::uint64_t random, std::span<Clock::duration> latencies) {
  for (std::size_t i = 0; i < latencies.size(); ++i) {
    const auto start = Clock::now();
    const Int key = next_random(random) % kSlots;
    const Ptr<Tree> fresh = grow(4);
    check(table[key]->key == key && table[key]->value->count() == fresh->count(), "an entry is whole");
    if (i % 10 == 0) table[key] = weft::make<Entry>(key, fresh);
    latencies[i] = Clock::now() - start;
    if (i % 16 == 0) weft::yield();
  }
}

// Serves n requests from four goroutines over 250,000 long-lived entries of 31 nodes each.
void cache(Int n) {
  std::array<Table, kWorkers> tables;
  for (Table& table : tables) {
    table = weft::make_array<Ptr<Entry>>(kSlots);
    for (Int key = 0; key < kSlots; ++key) table[key] = weft::make<Entry>(key, grow(4));
  }
  const Int each = n / kWorkers;
  const auto storage = weft::make_array<Clock::duration>(each * kWorkers);
  const std::span latencies(storage.begin(), storage.end());
  per_op(n, [&] {
    weft::WaitGroup group;
    for (Int w = 0; w < kWorkers; ++w) group.go([&, w] { serve(tables[w], w + 1, latencies.subspan(w * each, each)); });
    group.wait();
  });
  report_tail(latencies);
  report_collector();
}

const Workload kTrees("trees", 18, trees);
const Workload kWindow("window", 2'000'000, window);
const Workload kCache("cache", 2'000'000, cache);

}  // namespace
}  // namespace bench
