// Starting, switching and parking goroutines.
#include <atomic>
#include <weft/weft.hpp>

#include "bench/harness/harness.hpp"

namespace bench {
namespace {

void spawn(Int n) {
  std::atomic<Int> ran = 0;
  per_op(n, [&] {
    weft::WaitGroup group;
    for (Int i = 0; i < n; ++i) group.go([&] { ++ran; });
    group.wait();
  });
  check(ran == n, "every goroutine ran");
}

void skynet_node(const weft::Chan<Int>& out, Int first, Int count) {
  if (count == 1) return out.send(first);
  const weft::Chan<Int> in;
  for (Int i = 0; i < 10; ++i) weft::go([=] { skynet_node(in, first + i * count / 10, count / 10); });
  Int sum = 0;
  for (Int i = 0; i < 10; ++i) sum += *in.recv();
  out.send(sum);
}

// Sums 0..n-1 over a ten-way tree of goroutines.
void skynet(Int n) {
  Int rest = n;
  while (rest % 10 == 0) rest /= 10;
  check(rest == 1, "SIZE is a power of ten");
  per_op(n, [&] {
    const weft::Chan<Int> out;
    weft::go([=] { skynet_node(out, 0, n); });
    check(out.recv() == sum_below(n), "the sum is right");
  });
}

void yield(Int n) {
  per_op(n, [&] {
    weft::WaitGroup group;
    for (int g = 0; g < 8; ++g) {
      group.go([n] {
        for (Int i = 0; i < n / 8; ++i) weft::yield();
      });
    }
    group.wait();
  });
}

// Reports resident memory plus page tables for each blocked goroutine, two collections after all have blocked.
void parked(Int n) {
  const auto memory = [] { return (status_kib("VmRSS") + status_kib("VmPTE")) * 1024; };
  const double before = memory();
  const weft::Chan<weft::Unit> release;
  weft::WaitGroup started;
  weft::WaitGroup finished;
  per_op(n, [&] {
    started.add(static_cast<int>(n));
    for (Int i = 0; i < n; ++i) {
      finished.go([&] {
        started.done();
        (void)release.recv();
      });
    }
    started.wait();
  });
  weft::collect();
  report("gc", time_of([] { weft::collect(); }));
  report("memory", (memory() - before) / static_cast<double>(n), "B/goroutine");
  release.close();
  finished.wait();
}

const Workload kSpawn("spawn", 2'000'000, spawn);
const Workload kSkynet("skynet", 1'000'000, skynet);
const Workload kYield("yield", 5'000'000, yield);
const Workload kParked("parked", 1'000'000, parked);

}  // namespace
}  // namespace bench
