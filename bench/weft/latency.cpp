// What the scheduler's shortcuts must not cost: promptness and fairness. peers/go_more has the same for Go.
#include <algorithm>
#include <atomic>
#include <vector>
#include <weft/weft.hpp>

#include "bench/harness/harness.hpp"

namespace bench {
namespace {

using namespace std::chrono_literals;

void report_delays(std::vector<Clock::duration>& delays) {
  std::sort(delays.begin(), delays.end());
  report("median", Microseconds(delays[delays.size() / 2]));
  report("p99", Microseconds(delays[delays.size() * 99 / 100]));
}

// How soon a goroutine starts when its parent goes on computing and the other Ps have been idle for a while.
void prompt(Int n) {
  std::vector<Clock::duration> delays(n);
  for (Clock::duration& delay : delays) {
    std::atomic<bool> started = false;
    for (const auto until = Clock::now() + 200us; Clock::now() < until;) {
    }
    weft::go([&, start = Clock::now()] {
      delay = Clock::now() - start;
      started = true;
    });
    while (!started) {
    }
  }
  report_delays(delays);
}

// How late a sleeper wakes while every P has two pairs of goroutines that hand over to each other without end.
void fair(Int n) {
  std::atomic<bool> stop = false;
  weft::WaitGroup pairs;
  for (int i = 0; i < 2 * weft::max_procs(); ++i) {
    const weft::Chan<Int> ping;
    pairs.go([ping] {
      while (ping.recv()) {
      }
    });
    pairs.go([ping, &stop] {
      while (!stop) ping.send(1);
      ping.close();
    });
  }
  std::vector<Clock::duration> delays(n);
  for (Clock::duration& delay : delays) {
    const auto start = Clock::now();
    weft::sleep(1ms);
    delay = Clock::now() - start - 1ms;
  }
  stop = true;
  pairs.wait();
  report_delays(delays);
}

const Workload kPrompt("prompt", 2'000, prompt);
const Workload kFair("fair", 200, fair);

}  // namespace
}  // namespace bench
