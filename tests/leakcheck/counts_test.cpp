// Tests of process-wide counts. They run before the others, whose leaks stay for good: a retraction makes every proof
// be made again, and a stale word may then leave one of those a suspect.
#include <atomic>
#include <cstdint>
#include <thread>

#include "tests/leakcheck/shapes.hpp"
#include "tests/support/procs.hpp"

namespace weft::test {

TEST_CASE("a chain of goroutines, each reachable only through the last, takes no search of memory") {
  AT_SEVERAL_PROCS();
  constexpr std::size_t kLinks = 2000;
  const Chan<int> head;
  find_leaks();
  const std::uint64_t before = leak_stats().confirmations;
  const auto start = [&] {
    Chan<int> link = head;
    for (std::size_t i = 0; i < kLinks; ++i) {
      const Chan<int> out(1);
      go([in = link, out] { out.send(*in.recv()); });
      link = out;
    }
  };
  require_wakeable(kLinks, start, [&] { head.send(1); });
  CHECK(leak_stats().confirmations == before);
}

TEST_CASE("a leak that is woken after all runs on, and is retracted") {
  AT_SEVERAL_PROCS();
  std::atomic<std::uintptr_t> encoded = 0;
  const Chan<int> result;
  const LeakReport report = require_leaks(1, [&] {
    go([&] {
      const auto kept = make<int>(42);
      const Chan<int> channel;
      encoded = ~reinterpret_cast<std::uintptr_t>(&channel);
      channel.recv();
      result.send(*kept);
    });
  });
  const LeakReport before = find_leaks();
  collect();
  std::thread([&] { reinterpret_cast<const Chan<int>*>(~encoded)->send(1); }).join();
  CHECK(result.recv() == 42);
  const LeakReport after = find_leaks();
  CHECK(after.retracted == report.retracted + 1);
  CHECK(after.leaked == before.leaked - 1);
}

}  // namespace weft::test
