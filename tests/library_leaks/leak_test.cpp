// What the leak detector can prove of contexts, timers, pulls and locals, and what it must not.
// They have a process of their own: stale pointers that other tests leave in memory would turn proofs into suspects.
#include "tests/library/support.hpp"

using weft::Cancel;
using weft::Context;

namespace {

// A check ends as soon as all is proven, so only one that expects no proof needs to be impatient.
void expect_leaks(std::size_t count, const std::function<void()>& body) {
  const weft::LeakReport report = weft::check_leaks(body, {.patience = count == 0 ? 20ms : 20s});
  INFO(report);
  CHECK(report.leaked == count);
}

void await(const Context& context) {
  weft::go([context] { context.done().recv(); });
}

const weft::Local<weft::Chan<int>> kInbox;

}  // namespace

TEST_CASE("a context that is still held leaks its waiters once nothing can cancel it") {
  Context held;
  Cancel of_sibling;
  Cancel of_child;
  expect_leaks(2, [&] {
    const Context parent = weft::with_cancel({}).first;
    held = weft::with_cancel(parent).first;
    of_sibling = weft::with_cancel(parent).second;
    of_child = weft::with_cancel(held).second;
    await(parent);
    await(held);
  });
}

TEST_CASE("an ancestor's Cancel or deadline keeps a waiter from being leaked") {
  auto [root, cancel] = weft::with_cancel({});
  std::stop_source source;
  expect_leaks(0, [&, root = root] {
    await(weft::with_cancel(weft::with_cancel(root).first).first);
    await(weft::with_cancel(weft::with_timeout({}, 300ms).first).first);
    await(weft::with_stop_token({}, source.get_token()).first);
    const auto [context, cancel_by_callback] = weft::with_cancel({});
    weft::after_func(root, cancel_by_callback);
    await(context);
  });
  cancel();
  source.request_stop();
}

TEST_CASE("a function timer keeps a waiter from being leaked only while it can fire") {
  weft::FuncTimer timer;
  const auto start = [&] {
    const weft::Chan<int> channel;
    timer = weft::after_func(1h, [channel] { channel.send(1); });
    weft::go([channel] { channel.recv(); });
  };
  expect_leaks(0, [&] { start(), timer.reset(300ms), timer = {}; });
  expect_leaks(1, [&] { start(), timer.stop(), timer = {}; });
}

TEST_CASE("a pull is leaked along with its only holder") {
  const auto start = [] {
    weft::Pull<int> numbers = weft::pull<int>([](auto yield) { yield(1); });
    numbers.next();
    return numbers;
  };
  weft::Pull<int> held;
  expect_leaks(0, [&] { held = start(); });
  expect_leaks(2, [&] { weft::go([numbers = start()] { weft::Chan<int>().recv(); }); });
  expect_leaks(2, [] { weft::go([] { weft::pull<int>([](auto) { weft::Chan<int>().recv(); }).next(); }); });
}

TEST_CASE("a goroutine's locals and its Selector do not hide its leak") {
  expect_leaks(2, [] {
    weft::go([] { kInbox->recv(); });
    weft::go([] {
      int received = 0;
      weft::Selector selector;
      for (int i = 0; i < 30; ++i) selector.on_recv(weft::Chan<int>(), [&] { ++received; });
      selector.wait();
    });
  });
}
