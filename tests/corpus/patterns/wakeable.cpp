// Programs that could be taken for leaks.
#include <atomic>
#include <cstdint>

#include "tests/corpus/patterns/corpus.hpp"
#include "tests/support/scenario.hpp"

namespace weft::corpus {
namespace {

using test::expect;

SCENARIO(a_value_being_sent_may_have_given_its_address_away) {
  struct Request;
  static std::atomic<Request*> pending{nullptr};
  struct Request {
    explicit Request(const Chan<Request>& queue) : queue(queue) { pending = this; }
    Chan<Request> queue;
  };
  const LeakCheck check;
  go([] {
    const Chan<Request> queue;
    queue.send(Request(queue));
  });
  while (check.report({.patience = 0s}).findings.at(0).cause == LeakCause::kRunning) yield();
  expect(check.report({.patience = 0s}).leaked == 0);
  Chan<Request>(pending.load()->queue).recv();
  expect(check.report(kPatient).empty());
}

SCENARIO(a_retraction_withdraws_the_proofs_that_rested_on_it) {
  static std::atomic<std::uintptr_t> encoded{0};
  static Chan<int> published = Chan<int>::nil();
  static std::atomic<bool> is_published{false};
  const LeakCheck check;
  go([] {
    const Chan<int> second;
    go([second] { second.recv(); });
    WaitGroup first;
    first.add(1);
    encoded = ~reinterpret_cast<std::uintptr_t>(&first);
    first.wait();
    published = second;
    is_published = true;
  });
  expect(check.report(kPatient).leaked == 2);
  reinterpret_cast<WaitGroup*>(~encoded)->done();  // NOLINT(performance-no-int-to-ptr)
  test::sleep_until([] { return is_published.load(); });
  const LeakReport report = check.report({.patience = 0s});
  expect(report.leaked == 0 && report.retracted == 1);
  published.close();
}

}  // namespace
}  // namespace weft::corpus
