// The leak profile.
#include <chrono>
#include <sstream>
#include <weft/weft.hpp>

#include "bench/harness/harness.hpp"

namespace bench {
namespace {

// From the call to the last byte.
void time_leak_profile() {
  std::ostringstream profile;
  report("time", time_of([&] { weft::write_profile("goroutineleak", profile); }));
}

// Strands n senders.
void leaks(Int n) {
  for (Int i = 0; i < n; ++i) {
    const weft::Chan<Int> channel;
    weft::go([channel] { channel.send(1); });
  }
  weft::sleep(std::chrono::seconds(1));
  weft::collect();
  time_leak_profile();
  check(static_cast<Int>(weft::find_leaks().leaked) == n, "every leak is found");
}

// Blocks n goroutines, none leaked: each is reachable only through the one before.
void chain(Int n) {
  const weft::Chan<Int> head;
  for (weft::Chan<Int> link = head; n > 0; --n) {
    const weft::Chan<Int> out(1);
    weft::go([in = link, out] { out.send(*in.recv()); });
    link = out;
  }
  weft::sleep(std::chrono::seconds(1));
  const auto pauses_before = weft::gc_stats().pauses.count();
  time_leak_profile();
  report("pauses", static_cast<double>(weft::gc_stats().pauses.count() - pauses_before), "pauses");
  check(weft::find_leaks().leaked == 0, "nothing is reported");
  head.send(1);
}

const Workload kLeaks("leaks", 100'000, leaks);
const Workload kChain("chain", 10'000, chain);

}  // namespace
}  // namespace bench
