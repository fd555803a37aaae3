// Contexts and coroutines.
#include <chrono>
#include <optional>
#include <weft/weft.hpp>

#include "bench/harness/harness.hpp"

namespace bench {
namespace {

// A request's usual shape: a deadline, a worker, a select, a cancel.
void request(Int id) {
  const auto [context, cancel] = weft::with_timeout(weft::Context(), std::chrono::minutes(1));
  const weft::Chan<Int> answer(1);
  weft::go([answer, id] { answer.send(id); });
  weft::select(weft::on_recv(answer, [&](std::optional<Int> value) { check(value == id, "the answer is ours"); }),
               weft::on_recv(context.done(), [](std::optional<weft::Unit>) { fail("the answer came in time"); }));
  cancel();
}

void timeout(Int n) {
  per_op(n, [&] {
    weft::WaitGroup group;
    for (int g = 0; g < 100; ++g) {
      group.go([n] {
        for (Int i = 0; i < n / 100; ++i) request(i);
      });
    }
    group.wait();
  });
}

void pull(Int n) {
  auto numbers = weft::pull<Int>([n](auto&& yield) {
    for (Int i = 0; i < n && yield(i); ++i) {
    }
  });
  per_op(n, [&] {
    Int sum = 0;
    while (const std::optional<Int> value = numbers.next()) sum += *value;
    check(sum == sum_below(n), "the sum is right");
  });
}

const Workload kTimeout("timeout", 1'000'000, timeout);
const Workload kPull("pull", 10'000'000, pull);

}  // namespace
}  // namespace bench
