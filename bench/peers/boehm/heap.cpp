// The heap workloads of peers/go on Boehm GC, with its default settings and a thread for each goroutine. It marks in
// parallel; with GC_ENABLE_INCREMENTAL in the environment it also collects incrementally.
#define GC_THREADS
#include <gc/gc.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <new>
#include <thread>
#include <vector>

#include "bench/harness/harness.hpp"

namespace bench {
namespace {

std::vector<Clock::duration> pauses;  // Written under the collector's lock.

void record_pause(GC_EventType event) {
  static Clock::time_point stopped;
  if (event == GC_EVENT_PRE_STOP_WORLD) stopped = Clock::now();
  if (event == GC_EVENT_POST_START_WORLD) pauses.push_back(Clock::now() - stopped);
}

void report_collector() {
  std::sort(pauses.begin(), pauses.end());
  if (!pauses.empty()) report("pause_p99", Microseconds(pauses[(pauses.size() * 99 - 1) / 100]));
  report_peak_rss();
}

// A thread whose stack the collector scans.
template <class F>
std::jthread collected_thread(F body) {
  return std::jthread([body] {
    GC_stack_base base{};
    GC_get_stack_base(&base);
    GC_register_my_thread(&base);
    body();
    GC_unregister_my_thread();
  });
}

template <class T>
T** pointer_array(Int size) {
  return static_cast<T**>(GC_MALLOC(size * sizeof(void*)));
}

struct Tree {
  Tree* left;
  Tree* right;

  [[nodiscard]] Int count() const { return left != nullptr ? 1 + left->count() + right->count() : 1; }
};

Tree* grow(Int depth) {
  if (depth == 0) return new (GC_NEW(Tree)) Tree{};
  return new (GC_NEW(Tree)) Tree{grow(depth - 1), grow(depth - 1)};
}

void trees(Int deepest) {
  const auto start = Clock::now();
  const Tree* kept = grow(deepest);
  std::vector<std::jthread> threads;
  for (Int depth = 4; depth <= deepest; depth += 2) {
    threads.push_back(collected_thread([=] {
      for (Int i = 0; i < Int{1} << (deepest - depth + 4); ++i) {
        check(grow(depth)->count() == (Int{2} << depth) - 1, "a tree is whole");
      }
    }));
  }
  threads.clear();
  check(kept->count() == (Int{2} << deepest) - 1, "the kept tree is whole");
  report("time", Milliseconds(Clock::now() - start));
  report_collector();
}

void window(Int n) {
  constexpr Int kKept = 200'000;
  auto** kept = pointer_array<std::uint8_t>(kKept);
  Clock::duration worst{};
  per_op(n, [&] {
    for (Int i = 0; i < n; ++i) {
      const auto start = Clock::now();
      auto* message = static_cast<std::uint8_t*>(std::memset(GC_MALLOC_ATOMIC(1024), 0, 1024));
      message[0] = static_cast<std::uint8_t>(i);
      kept[i % kKept] = message;
      worst = std::max(worst, Clock::now() - start);
    }
  });
  check(kept[(n - 1) % kKept][0] == static_cast<std::uint8_t>(n - 1), "the last message is kept");
  report("worst", Microseconds(worst));
  report_collector();
}

struct Entry {
  Int key;
  Tree* value;
};

constexpr Int kWorkers = 4;
constexpr Int kSlots = 62'500;

// Unlike the goroutines, these threads do not yield: that would charge a system call to the collector.
void serve(Entry** table, std::uint64_t random, std::span<Clock::duration> latencies) {
  for (std::size_t i = 0; i < latencies.size(); ++i) {
    const auto start = Clock::now();
    const Int key = next_random(random) % kSlots;
    Tree* fresh = grow(4);
    check(table[key]->key == key && table[key]->value->count() == fresh->count(), "an entry is whole");
    if (i % 10 == 0) table[key] = new (GC_NEW(Entry)) Entry{key, fresh};
    latencies[i] = Clock::now() - start;
  }
}

void cache(Int n) {
  std::array<Entry**, kWorkers> tables{};
  for (Entry**& table : tables) {
    table = pointer_array<Entry>(kSlots);
    for (Int key = 0; key < kSlots; ++key) table[key] = new (GC_NEW(Entry)) Entry{key, grow(4)};
  }
  const Int each = n / kWorkers;
  std::vector<Clock::duration> latencies(each * kWorkers);
  per_op(n, [&] {
    std::array<std::jthread, kWorkers> threads;
    for (Int w = 0; w < kWorkers; ++w) {
      threads[w] = collected_thread([&, w] { serve(tables[w], w + 1, std::span(latencies).subspan(w * each, each)); });
    }
  });
  report_tail(latencies);
  report_collector();
}

const Workload kTrees("trees", 18, trees);
const Workload kWindow("window", 2'000'000, window);
const Workload kCache("cache", 2'000'000, cache);

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  const auto workload = bench::choose_workload(argc, argv);
  GC_INIT();
  GC_allow_register_threads();  // Also starts the marker threads.
  GC_set_on_collection_event(bench::record_pause);
  bench::check(GC_get_parallel() > 0 || std::thread::hardware_concurrency() == 1, "Boehm marks in parallel");
  bench::check(GC_is_incremental_mode() || std::getenv("GC_ENABLE_INCREMENTAL") == nullptr, "Boehm is incremental");
  workload();
}
