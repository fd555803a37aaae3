// check_leaks() and LeakCheck.
#include "leakcheck/settle.hpp"

#include <algorithm>
#include <exception>
#include <new>
#include <unordered_set>
#include <utility>
#include <weft/rt/scheduler.hpp>
#include <weft/rt/time.hpp>

#include "gc/mutator.hpp"
#include "leakcheck/detector.hpp"
#include "leakcheck/proof/census.hpp"
#include "rt/goroutine/registry.hpp"
#include "rt/goroutine/spawn.hpp"
#include "rt/host/host.hpp"
#include "rt/sync/evict.hpp"
#include "rt/synctest/bubble.hpp"

namespace weft::leakcheck {
namespace {

using base::kMillisecond;
using base::Nanos;

struct Survivors {
  std::size_t all = 0;
  std::size_t busy = 0;  // those that are not blocked on a channel or a sync type
};

// Unless in a pause, this can miss a goroutine whose parent exits meanwhile.
Survivors count_survivors(const Query& query) {
  Survivors survivors;
  for (const rt::Goroutine& goroutine : rt::all_goroutines()) {
    if (goroutine.status == rt::Status::kDead || goroutine.is_system) continue;
    const gc::MutatorScope scope;
    if (!query.covers(goroutine)) continue;
    ++survivors.all;
    if (goroutine.status < rt::Status::kWaiting || !can_leak(goroutine.reason)) ++survivors.busy;
  }
  return survivors;
}

bool has_at_most(const Query& query, std::size_t count) {
  Survivors survivors;
  return rt::try_in_pause([&] { survivors = count_survivors(query); }) && survivors.all <= count;
}

// Waits that double, up to a limit.
class Doubling {
 public:
  Doubling(Nanos first, Nanos longest) : next_(first), longest_(longest) {}
  Nanos next_time() { return base::now() + std::exchange(next_, std::min(2 * next_, longest_)); }

 private:
  Nanos next_;
  Nanos longest_;
};

// Outlives the call, in case a body that leaked is woken after all.
struct BodyState {
  Flag finished;
  std::exception_ptr failure;
};

// Its record may be another's once it has finished.
struct Body {
  rt::Goroutine* goroutine = nullptr;
  std::uint64_t id = 0;
};

Body start_body(FunctionRef<void()> body, const Ptr<BodyState>& state, const void* created_at) {
  auto task = [body, state] {
    try {
      body();
    } catch (...) {
      state->failure = std::current_exception();
    }
    state->finished.set();
  };
  rt::Goroutine& goroutine = rt::create_goroutine(sizeof task, detail::kDefaultStack, created_at);
  const Body started{&goroutine, goroutine.id};
  detail::finish_spawn(new (goroutine.closure.data()) auto(task), &detail::enter_closure<decltype(task)>);
  return started;
}

// Whether it has been blocked since `cutoff`, with no deadline to come. If so, `then` decides, while it is held.
bool if_stalled(rt::Goroutine& goroutine, Nanos cutoff, FunctionRef<bool()> then) {
  const rt::Inspection inspection;
  bool result = false;
  inspect_waiting(goroutine, [&](const void* /*context*/) {
    result =
        can_leak(goroutine.reason) && !goroutine.wait->has_deadline() && goroutine.waiting_since <= cutoff && then();
  });
  return result;
}

bool is_stalled(rt::Goroutine& goroutine, Nanos cutoff) {
  return if_stalled(goroutine, cutoff, [] { return true; });
}

bool are_all_stalled(const Query& query, Nanos cutoff, const std::unordered_set<std::uint64_t>& ignored) {
  const auto is_covered = [&](const rt::Goroutine& goroutine) {
    const gc::MutatorScope scope;
    return goroutine.status != rt::Status::kDead && !goroutine.is_system && query.covers(goroutine) &&
           !ignored.contains(goroutine.id);
  };
  const std::span all = rt::all_goroutines();
  return std::all_of(all.begin(), all.end(),
                     [&](rt::Goroutine& goroutine) { return !is_covered(goroutine) || is_stalled(goroutine, cutoff); });
}

// The body borrows its caller's frames, so if the check is to return first, nothing may ever wake it. One that waits
// for a pull iterator is on no queue, so there it is the iterator that must never wake.
bool try_abandon(rt::Goroutine& body, const Query& query, Nanos cutoff) {
  bool is_evicted = false;
  for (rt::Goroutine* next = &body; next != nullptr;) {
    rt::Goroutine& goroutine = *std::exchange(next, nullptr);
    is_evicted = if_stalled(goroutine, cutoff, [&] {
      if (!query.covers(goroutine) || (&goroutine == &body && goroutine.id != query.body)) return false;
      if (goroutine.reason != rt::WaitReason::kCoroutine) return rt::try_evict(*goroutine.wait);
      if (!goroutine.wait->is_claimed()) next = static_cast<rt::Goroutine*>(goroutine.wait->waiters()[0].value);
      return false;
    });
  }
  return is_evicted;
}

// Reports once the body has finished, is proven never to, or has stalled with all its descendants that are not ignored.
// One that still runs may be doing the work that the body waits for, and using its variables.
LeakReport follow_body(BodyState& state, rt::Goroutine& body, const Query& query) {
  const auto is_body = [&](const LeakFinding& finding) {
    return std::binary_search(finding.goroutines.begin(), finding.goroutines.end(), query.body);
  };
  Query for_proofs = query;
  for_proofs.suspects = Query::Suspects::kNone;
  for (Doubling looks(20 * kMillisecond, 5 * base::kSecond); !state.finished.wait(looks.next_time());) {
    const LeakReport proofs = examine(for_proofs).report;
    if (std::any_of(proofs.findings.begin(), proofs.findings.end(), is_body)) break;
    const Nanos cutoff = base::now() - std::max<Nanos>(query.options.suspect_after.count(), 0);
    if (!is_stalled(body, cutoff)) continue;
    const auto ignored = query.options.ignore.empty() ? Answer().ignored : examine(query).ignored;
    if (!are_all_stalled(query, cutoff, ignored)) continue;
    // One look can pass a goroutine just before another wakes it and exits. The second then sees that it has moved.
    LeakReport report = settle(query);
    if (are_all_stalled(query, cutoff, ignored) && try_abandon(body, query, cutoff)) return report;
  }
  if (state.failure) std::rethrow_exception(state.failure);
  return settle(query);
}

Ptr<const rt::Heritage> new_scope() {
  Ptr<rt::Heritage> heritage = rt::copy_heritage();
  heritage->leak_scope = make<rt::LeakScope>();
  return heritage;
}

}  // namespace

LeakReport settle(const Query& query) {
  const Nanos deadline = rt::deadline_after(base::now(), query.options.patience);
  Doubling naps(20 * base::kMicrosecond, 2 * kMillisecond);
  Doubling cycles(kMillisecond, 250 * kMillisecond);
  Nanos next_cycle = 0;
  // Goroutines that never block may be ones to ignore, which only a report can tell.
  const Nanos next_cycle_if_busy = base::now() + 10 * kMillisecond;
  for (;; rt::sleep_until(std::min(naps.next_time(), deadline), rt::WaitReason::kLeakCheck)) {
    const Survivors survivors = count_survivors(query);
    if (survivors.all == 0 && has_at_most(query, 0)) return {.retracted = leak_stats().retracted};
    const Nanos now = base::now();
    if (now < std::min(deadline, std::max(next_cycle, survivors.busy != 0 ? next_cycle_if_busy : 0))) continue;
    Answer answer = examine(query);
    const LeakReport& report = answer.report;
    if (now >= deadline || (report.suspects == 0 && has_at_most(query, report.leaked + answer.ignored.size()))) {
      return std::move(answer.report);
    }
    next_cycle = cycles.next_time();
  }
}

}  // namespace weft::leakcheck

namespace weft {

using leakcheck::Query;

[[gnu::noinline]] LeakReport detail::check_leaks(FunctionRef<void()> body, const LeakOptions& options) {
  const Ptr<const rt::Heritage> heritage = leakcheck::new_scope();
  const bool is_in_bubble = heritage->bubble != nullptr;
  const auto state = make<leakcheck::BodyState>(
      leakcheck::Flag(is_in_bubble ? rt::WaitReason::kWaitGroup : rt::WaitReason::kLeakCheck));
  leakcheck::Body started;
  {
    const rt::HeritageScope scope(heritage);
    started = leakcheck::start_body(body, state, __builtin_return_address(0));
  }
  if (is_in_bubble) {  // Its clock moves only while the caller waits like one of the others.
    state->finished.wait();
    sleep(options.patience);
  }
  LeakReport report;
  leakcheck::run_detector([&](base::Range stack) {
    const Query query{.options = options,
                      .suspects = Query::Suspects::kSurvivors,
                      .scope = heritage->leak_scope.get(),
                      .caller_stack = stack,
                      .body = started.id};
    report = leakcheck::follow_body(*state, *started.goroutine, query);
  });
  return report;
}

struct LeakCheck::State {
  Ptr<const rt::Heritage> heritage = leakcheck::new_scope();
  rt::HeritageScope scope{heritage};
};

LeakCheck::LeakCheck() : state_(std::make_unique<State>()) {}

LeakCheck::~LeakCheck() = default;

LeakReport LeakCheck::settle(const LeakOptions& options) const {
  const std::uint64_t caller = goroutine_id();
  LeakReport report;
  leakcheck::run_detector([&](base::Range stack) {
    report =
        leakcheck::settle({options, Query::Suspects::kSurvivors, state_->heritage->leak_scope.get(), stack, caller});
  });
  return report;
}

}  // namespace weft
