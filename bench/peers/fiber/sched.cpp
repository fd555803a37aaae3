// The scheduler's workloads that Boost.Fiber can express, with work stealing on every CPU.
#include <atomic>
#include <boost/fiber/algo/work_stealing.hpp>
#include <boost/fiber/buffered_channel.hpp>
#include <boost/fiber/fiber.hpp>
#include <boost/fiber/mutex.hpp>
#include <boost/fiber/operations.hpp>
#include <boost/fiber/unbuffered_channel.hpp>
#include <cstdlib>
#include <deque>
#include <mutex>
#include <thread>
#include <vector>

#include "bench/harness/harness.hpp"

namespace bench {
namespace {

namespace fibers = boost::fibers;
using Channel = fibers::unbuffered_channel<Int>;

void in_parallel(Int count, const auto& body) {
  std::vector<fibers::fiber> all;
  all.reserve(count);
  for (Int i = 0; i < count; ++i) all.emplace_back([&body, i] { body(i); });
  for (fibers::fiber& fiber : all) fiber.join();
}

// In batches, since each fiber has its stack from the start.
void spawn(Int n) {
  std::atomic<Int> ran = 0;
  per_op(n, [&] {
    for (Int batch = 0; batch < n / 100; ++batch) in_parallel(100, [&](Int) { ++ran; });
  });
  check(ran == n / 100 * 100, "every fiber ran");
}

void yield(Int n) {
  per_op(n, [&] {
    in_parallel(8, [&](Int) {
      for (Int i = 0; i < n / 8; ++i) boost::this_fiber::yield();
    });
  });
}

// Sends a token through `stages` fibers and back until it has made n hops.
void relay(Int n, Int stages) {
  auto& links = *new std::deque<Channel>(stages + 1);  // The fibers outlive this call.
  for (Int i = 0; i < stages; ++i) {
    fibers::fiber([&in = links[i], &out = links[i + 1]] {
      for (const Int value : in) out.push(value + 1);
    }).detach();
  }
  per_op(n, [&] {
    for (Int value = 0; value < n; value = links.back().value_pop()) links.front().push(value);
  });
}

void queue(Int n, Int sides) {
  fibers::buffered_channel<Int> values(128);
  std::atomic<Int> sum = 0;
  std::atomic<Int> producing = sides;
  per_op(n, [&] {
    in_parallel(2 * sides, [&](Int side) {
      if (side < sides) {
        for (Int i = 0; i < n / sides; ++i) values.push(i);
        if (--producing == 0) values.close();
      } else {
        Int mine = 0;
        for (const Int value : values) mine += value;
        sum += mine;
      }
    });
  });
  check(sum == sides * sum_below(n / sides), "every value arrived once");
}

void mutex(Int n) {
  fibers::mutex lock;
  Int count = 0;
  per_op(n, [&] {
    in_parallel(8, [&](Int) {
      for (Int i = 0; i < n / 8; ++i) {
        const std::lock_guard guard(lock);
        ++count;
      }
    });
  });
  check(count == n / 8 * 8, "no increment was lost");
}

// A tenth of the others' sizes, to keep the runs short; the figures are for one operation.
const Workload kSpawn("spawn", 200'000, spawn);
const Workload kYield("yield", 500'000, yield);
const Workload kPingpong("pingpong", 300'000, [](Int n) { relay(n, 1); });
const Workload kRing("ring", 500'000, [](Int n) { relay(n, 1000); });
const Workload kPipeline("pipeline", 1'000'000, [](Int n) { queue(n, 1); });
const Workload kMpmc("mpmc", 800'000, [](Int n) { queue(n, 4); });
const Workload kMutex("mutex", 1'600'000, mutex);

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  const auto run = bench::choose_workload(argc, argv);
  const unsigned threads = std::max(2U, std::thread::hardware_concurrency());
  const auto join_in = [threads] {
    boost::fibers::use_scheduling_algorithm<boost::fibers::algo::work_stealing>(threads);
  };
  for (unsigned i = 1; i < threads; ++i) {
    std::thread([join_in] {
      join_in();
      boost::this_fiber::sleep_for(std::chrono::hours(1));
    }).detach();
  }
  join_in();
  run();
  std::_Exit(0);  // Other threads and fibers are still at work.
}
