// Channels and select.
#include <array>
#include <atomic>
#include <optional>
#include <weft/weft.hpp>

#include "bench/harness/harness.hpp"

namespace bench {
namespace {

void add_one_to_each(const weft::Chan<Int>& in, const weft::Chan<Int>& out) {
  weft::go([in, out] {
    for (const Int value : in) out.send(value + 1);
  });
}

// An operation is one round trip.
void pingpong(Int n) {
  const weft::Chan<Int> ping;
  const weft::Chan<Int> pong;
  add_one_to_each(ping, pong);
  per_op(n, [&] {
    Int value = 0;
    for (Int i = 0; i < n; ++i) {
      ping.send(value);
      value = *pong.recv();
    }
    check(value == n, "every ping came back");
  });
}

// Passes one token around 1,000 goroutines; an operation is one hop.
void ring(Int n) {
  const weft::Chan<Int> first;
  weft::Chan<Int> last = first;
  for (int i = 0; i < 1000; ++i) {
    const weft::Chan<Int> out;
    add_one_to_each(last, out);
    last = out;
  }
  per_op(n, [&] {
    for (Int value = 0; value < n; value = *last.recv()) first.send(value);
  });
}

void queue(Int n, Int sides) {
  const weft::Chan<Int> values(128);
  const Int each = n / sides;
  std::atomic<Int> sum = 0;
  per_op(n, [&] {
    weft::WaitGroup producers;
    weft::WaitGroup consumers;
    for (Int side = 0; side < sides; ++side) {
      producers.go([values, each] {
        for (Int i = 0; i < each; ++i) values.send(i);
      });
      consumers.go([values, &sum] {
        Int mine = 0;
        for (const Int value : values) mine += value;
        sum += mine;
      });
    }
    producers.wait();
    values.close();
    consumers.wait();
  });
  check(sum == sides * sum_below(each), "every value arrived once");
}

void select_four(Int n) {
  std::array<weft::Chan<Int>, 4> channels;
  for (weft::Chan<Int>& channel : channels) {
    channel = weft::Chan<Int>(16);
    weft::go([channel, n] {
      for (Int i = 0; i < n / 4; ++i) channel.send(1);
    });
  }
  per_op(n, [&] {
    Int sum = 0;
    const auto add = [&](std::optional<Int> value) { sum += *value; };
    while (sum < n / 4 * 4) {
      weft::select(weft::on_recv(channels[0], add), weft::on_recv(channels[1], add), weft::on_recv(channels[2], add),
                   weft::on_recv(channels[3], add));
    }
  });
}

const Workload kPingpong("pingpong", 3'000'000, pingpong);
const Workload kRing("ring", 5'000'000, ring);
const Workload kPipeline("pipeline", 10'000'000, [](Int n) { queue(n, 1); });
const Workload kMpmc("mpmc", 8'000'000, [](Int n) { queue(n, 4); });
const Workload kSelect("select", 3'000'000, select_four);

}  // namespace
}  // namespace bench
