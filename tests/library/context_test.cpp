#include <atomic>
#include <memory>
#include <stdexcept>
#include <string>
#include <tuple>
#include <vector>

#include "tests/library/support.hpp"

using weft::Cancel;
using weft::Context;
using weft::ContextError;

namespace {

const weft::ContextKey<int> kNumber;
const weft::ContextKey<int> kOtherNumber;
const weft::ContextKey<std::unique_ptr<std::string>> kName;

static_assert(weft::detail::is_inert<std::pair<Context, Cancel>>());
static_assert(weft::detail::is_inert<weft::detail::ContextValue<weft::Ptr<int>>>());
static_assert(!weft::detail::is_inert<weft::detail::ContextValue<std::string>>());

std::exception_ptr failure(const std::string& text) { return std::make_exception_ptr(std::runtime_error(text)); }

std::string cause_of(const Context& context) {
  try {
    if (const std::exception_ptr cause = context.cause()) std::rethrow_exception(cause);
  } catch (const std::exception& error) {
    return error.what();
  }
  return "";
}

}  // namespace

TEST_CASE("the background context is never done") {
  const Context background;
  CHECK_FALSE(background.done());
  CHECK_FALSE(background.err());
  CHECK_FALSE(background.cause());
  CHECK_FALSE(background.deadline());
  CHECK_FALSE(background.value(kNumber));
  CHECK_FALSE(background.stop_token().stop_possible());
  CHECK(weft::after_func(background, [] { std::abort(); }).stop());
  CHECK_NOTHROW(Cancel()());
}

TEST_CASE("cancelling reaches descendants, and only the first cause counts") {
  everywhere([] {
    const auto [root, cancel_root] = weft::with_cancel({});
    const auto [first, cancel_first] = weft::with_cancel(root);
    const auto [second, cancel_second] = weft::with_timeout(weft::with_value(root, kNumber, 1), 1h);
    const Context detached = weft::without_cancel(second);
    cancel_first();
    CHECK(first.err() == std::errc::operation_canceled);
    CHECK_FALSE(root.err());
    CHECK_FALSE(is_closed(second.done()));

    weft::go([cancel = cancel_root] { cancel(failure("why")); });
    CHECK_FALSE(second.done().recv());
    cancel_second(failure("too late"));
    CHECK(second.err() == ContextError::kCanceled);
    CHECK(cause_of(second) == "why");
    CHECK(cause_of(first) == "context canceled");
    CHECK(cause_of(weft::with_cancel(root).first) == "why");
    CHECK(weft::with_timeout(root, -1s).first.err() == ContextError::kCanceled);
    CHECK_THROWS_AS(root.throw_if_done(), std::system_error);
    CHECK_FALSE(detached.err());
    CHECK_FALSE(detached.deadline());
    CHECK(*detached.value(kNumber) == 1);
  });
}

TEST_CASE("a deadline ends a context, and children inherit the earliest") {
  everywhere([] {
    const weft::Time deadline = weft::now() + 1ms;
    const auto [parent, cancel] = weft::with_deadline({}, deadline, failure("slow"));
    const Context child = weft::with_timeout(parent, 1h, failure("slower")).first;
    CHECK(child.deadline() == deadline);
    child.done().recv();
    CHECK(weft::now() >= deadline);
    cancel();
    CHECK(parent.err() == std::errc::timed_out);
    CHECK(cause_of(child) == "slow");
    CHECK(weft::with_timeout({}, -1s).first.err() == ContextError::kDeadlineExceeded);
    CHECK(is_closed(weft::with_deadline({}, weft::Time::min()).first.done()));
    CHECK_FALSE(weft::with_timeout({}, weft::Duration::max()).first.err());
  });
}

TEST_CASE("values are found by key, innermost first") {
  const Context outer = weft::with_value(weft::with_value({}, kNumber, 1), kName, std::make_unique<std::string>("a"));
  const Context inner = weft::with_value(weft::with_cancel(outer).first, kNumber, 2);
  weft::collect();
  CHECK(*outer.value(kNumber) == 1);
  CHECK(*inner.value(kNumber) == 2);
  CHECK(**inner.value(kName) == "a");
  CHECK_FALSE(inner.value(kOtherNumber));
}

TEST_CASE("after_func runs once a context is done, unless it is stopped") {
  in_bubble([] {
    std::atomic<int> calls = 0;
    const auto count = [&] { ++calls; };
    const auto [context, cancel] = weft::with_timeout({}, 1s);
    const weft::ContextCallback stopped = weft::after_func(context, count);
    const weft::ContextCallback kept = weft::after_func(context, count);
    CHECK(stopped.stop());
    CHECK_FALSE(stopped.stop());
    weft::collect();
    if (GENERATE(false, true)) cancel();
    weft::sleep(1s);
    weft::synctest::wait();
    CHECK(calls == 1);
    CHECK_FALSE(kept.stop());
    CHECK_FALSE(weft::after_func(context, count).stop());
    cancel();
    weft::sleep(1h);
    CHECK(calls == 2);
  });
}

TEST_CASE("contexts and stop tokens drive each other") {
  everywhere([] {
    std::stop_source source;
    const Context context = weft::with_stop_token({}, source.get_token()).first;
    const std::stop_token token = context.stop_token();
    CHECK(token == context.stop_token());
    const weft::Chan<weft::Unit> stopped;
    const std::stop_callback callback(token, [stopped] { stopped.close(); });
    weft::collect();
    CHECK_FALSE(token.stop_requested());
    source.request_stop();
    CHECK(context.err() == ContextError::kCanceled);
    stopped.recv();
    CHECK(context.stop_token().stop_requested());
    CHECK(weft::with_stop_token({}, token).first.err());
  });
}

TEST_CASE("a Cancel that only a pending destructor holds still reaches new children") {
  struct Owner {
    ~Owner() {
      has_begun.close();
      may_cancel.recv();
      cancel();
    }
    Cancel cancel;
    weft::Chan<weft::Unit> has_begun;
    weft::Chan<weft::Unit> may_cancel;
  };
  const weft::Chan<weft::Unit> has_begun;
  const weft::Chan<weft::Unit> may_cancel;
  Context parent;
  weft::make<Owner>(Cancel(), has_begun, may_cancel)->cancel = [&] {
    auto made = weft::with_cancel({});
    parent = made.first;
    return made.second;
  }();
  weft::WaitGroup collector;
  collector.go([] { weft::collect(); });
  has_begun.recv();
  const Context child = weft::with_cancel(parent).first;
  may_cancel.close();
  collector.wait();
  child.done().recv();
  CHECK(child.err() == ContextError::kCanceled);
}

TEST_CASE("a long-lived parent keeps no cancelled or expired children") {
  const auto [parent, cancel] = weft::with_cancel({});
  const std::size_t before = live_heap();
  weft::run([parent = parent] {
    for (int i = 0; i < weft::test::shortened_if_shaken(50'000); ++i) {
      weft::with_cancel(parent).second();
      std::ignore = weft::with_timeout(parent, 1ns);
      weft::after_func(parent, [] {}).stop();
    }
  });
  CHECK(live_heap() < before + 100'000);
  cancel();
}

TEST_CASE("deep and wide trees are cancelled without recursion") {
  const bool is_deep = GENERATE(false, true);
  weft::run([&] {
    const auto [root, cancel] = weft::with_cancel({});
    Context last = root;
    for (int i = 0; i < weft::test::shortened_if_shaken(100'000); ++i)
      last = weft::with_cancel(is_deep ? last : root).first;
    weft::collect();
    cancel();
    CHECK(last.err());
  });
}

TEST_CASE("racing cancels, deadlines and children agree on one ending") {
  AT_SEVERAL_PROCS();
  std::atomic<int> faults = 0;
  for (int round = 0; round < 300; ++round) {
    const std::pair<Context, Cancel> root = weft::with_timeout({}, round * 200ns);
    const std::pair<Context, Cancel> child = weft::with_cancel(root.first);
    const Context& middle = child.first;
    std::vector<Context> leaves(20);
    for (Context& leaf : leaves) leaf = weft::with_cancel(middle).first;
    std::atomic<int> callbacks = 0;
    weft::WaitGroup group;
    group.add(1);
    const weft::ContextCallback callback = weft::after_func(middle, [&] { ++callbacks, group.done(); });
    group.go([&] {
      if (callback.stop()) ++callbacks, group.done();
    });
    for (const Cancel& cancel : {root.second, child.second, root.second}) {
      group.go([&, cancel] {
        cancel(failure("why"));
        for (const Context& leaf : leaves) faults += leaf.err() ? 0 : 1;
      });
      group.go([&] {
        const Context late = weft::with_cancel(middle).first;
        const std::error_code early = late.err();
        late.done().recv();
        const bool is_cause_right = (cause_of(late) == "why") == (late.err() == ContextError::kCanceled);
        if (!late.err() || (early && early != late.err()) || !is_cause_right) ++faults;
      });
    }
    if (round % 50 == 0) weft::collect();
    group.wait();
    faults += callbacks - 1;
  }
  CHECK(faults == 0);
}

TEST_CASE("random trees of contexts match a model") {
  struct Node {
    Context context;
    Cancel cancel;
    std::size_t parent = 0;
    weft::Time deadline = weft::Time::max();
    std::string cause;  // empty while it is open
  };
  const unsigned seed = GENERATE(range(0U, 4U));
  CAPTURE(seed);
  in_bubble([&] {
    Dice dice(seed);
    std::vector<Node> nodes(1);
    for (int step = 0; step < 400; ++step) {
      const std::size_t chosen = nodes.size() - 1 - dice.below(nodes.size()) * dice.below(4) / 3;
      Node& node = nodes[chosen];
      switch (dice.below(8)) {
        case 0: weft::sleep(dice.seconds_below(5)); break;
        case 1:
          node.cancel(failure(std::to_string(step)));
          if (chosen != 0 && node.cause.empty()) node.cause = std::to_string(step);
          break;
        case 2:
          if (step % 10 == 0) weft::collect();
          break;
        default: {
          const weft::Time own = weft::now() + 1s + dice.seconds_below(200);
          const bool has_own = dice.below(2) == 0;
          auto [context, cancel] = has_own ? weft::with_deadline(node.context, own) : weft::with_cancel(node.context);
          nodes.push_back({context, cancel, chosen, has_own ? std::min(own, node.deadline) : node.deadline, {}});
        }
      }
      std::size_t wrong = 0;
      for (Node& each : nodes) {
        const bool is_born = &each == &nodes.back() && !nodes[each.parent].cause.empty();
        if (each.cause.empty() && !is_born && each.deadline <= weft::now()) each.cause = "context deadline exceeded";
        if (each.cause.empty()) each.cause = nodes[each.parent].cause;
        // Looking closes an expired context, so most are left alone.
        if (dice.below(20) != 0) continue;
        if (is_closed(each.context.done()) == each.cause.empty() || cause_of(each.context) != each.cause) ++wrong;
        if (each.context.deadline().value_or(weft::Time::max()) != each.deadline) ++wrong;
      }
      if (wrong != 0) FAIL("step " << step);
    }
    SUCCEED();
  });
}
