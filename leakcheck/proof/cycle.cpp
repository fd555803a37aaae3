#include "leakcheck/proof/cycle.hpp"

#include <algorithm>
#include <functional>
#include <mutex>
#include <vector>
#include <weft/rt/sync/mutex.hpp>

#include "base/metadata.hpp"
#include "gc/collector.hpp"
#include "gc/cycle/marking.hpp"
#include "leakcheck/detector.hpp"
#include "leakcheck/proof/census.hpp"
#include "leakcheck/proof/confirm.hpp"
#include "rt/goroutine/quarantine.hpp"
#include "rt/goroutine/registry.hpp"
#include "rt/host/destructors.hpp"
#include "rt/host/roots.hpp"

namespace weft::leakcheck {
namespace {

constexpr int kMostRounds = 3;

constinit Mutex turn;
constinit base::Immortal<std::vector<Proof>> proofs;  // in the order of their records

class LeakCycle final : public gc::Inquiry {
 public:
  LeakCycle(base::Range caller_stack, bool is_thorough)
      : inquirer_{rt::current_goroutine(), caller_stack, is_thorough} {}

  bool prepare() override {
    // One that has woken may have passed on the means to wake any of the others.
    const auto fallen = std::count_if(proofs->begin(), proofs->end(), std::not_fn(&Proof::stands));
    counters.retracted += fallen;
    if (fallen != 0 || inquirer_.is_thorough) forget_proofs();
    take_census(graph_, *proofs);
    scrub_detector();
    detail::keep_frame();
    return true;
  }

  void saw(const std::uintptr_t* slot, std::uintptr_t word, gc::Marker& marker) override {
    if (!inquirer_.detector->stack.range().contains(slot)) Cascade(graph_, Defer{marker}).saw(slot, word);
  }

  void reached(std::uintptr_t object, gc::Marker& marker) override { Cascade(graph_, Defer{marker}).reached(object); }

  bool conclude(gc::Marker& marker) override {
    if (release_moved(marker)) return false;
    if (const base::Nanos time = confirm(graph_, inquirer_); time != 0) {
      counters.confirmations += 1;
      counters.confirmation_time += time;
    }
    constexpr std::size_t kFew = 256;
    std::size_t unscanned = 0;
    for (const Sleeper& sleeper : graph_.sleepers) {
      rt::Goroutine& goroutine = *sleeper.goroutine;
      if (sleeper.is_candidate() && is_unmoved(sleeper) && !is_parked_main(goroutine)) {
        goroutine.status = rt::Status::kLeaked;
      }
      goroutine.is_withheld = false;
      if (!rt::needs_scan(goroutine)) continue;
      if (++unscanned <= kFew) marker.defer(&goroutine);
    }
    if (unscanned > kFew) gc::repeat_root_jobs();  // They fetch stacks ahead, which deferred roots cannot.
    return true;
  }

  // Brings the proofs up to date. False if one fell during the cycle, which puts the others in doubt.
  bool record() {
    assign_blame(graph_);
    std::size_t kept = 0;
    std::size_t bytes = 0;
    const std::size_t before = proofs->size();
    proofs->clear();
    proofs->reserve(std::count_if(graph_.sleepers.begin(), graph_.sleepers.end(), std::mem_fn(&Sleeper::is_stuck)));
    for (Sleeper& sleeper : graph_.sleepers) {
      if (!sleeper.is_stuck() || is_parked_main(*sleeper.goroutine)) continue;
      const void* context = sleeper.goroutine->context.load(std::memory_order_relaxed);  // only to measure by
      if (!sleeper.was_proven) {
        sleeper.verdict.retained_bytes += own_bytes(*sleeper.goroutine, context);
        rt::is_leaky_site(sleeper.goroutine->created_at) = true;
      }
      proofs->push_back({sleeper.goroutine, sleeper.verdict});
      kept += sleeper.was_proven ? 1 : 0;
      bytes += sleeper.verdict.retained_bytes;
    }
    counters.retracted += before - kept;
    counters.leaked = proofs->size();
    counters.retained_bytes = bytes;
    return kept == before;
  }

  [[nodiscard]] bool has_spared_for(LeakCause cause) const {
    return std::any_of(graph_.sleepers.begin(), graph_.sleepers.end(),
                       [&](const Sleeper& sleeper) { return sleeper.verdict.cause == cause; });
  }
  [[nodiscard]] const Graph& graph() const { return graph_; }

 private:
  struct Defer {
    void operator()(const Sleeper& sleeper) const { marker.defer(sleeper.goroutine); }
    gc::Marker& marker;
  };

  // Those that woke before the first pause left no trace in the snapshot. Returns whether there were any.
  bool release_moved(gc::Marker& marker) {
    bool any = false;
    for (Sleeper& sleeper : graph_.sleepers) {
      if (!sleeper.is_stuck() || is_unmoved(sleeper)) continue;
      Cascade(graph_, Defer{marker}).release(sleeper);
      any = true;
    }
    return any;
  }

  Graph graph_;
  Inquirer inquirer_;
};

}  // namespace

void forget_proofs() { proofs->clear(); }

void run_leak_cycle(base::Range caller_stack, bool is_thorough, FunctionRef<void(const Graph&)> read) {
  const std::lock_guard lock(turn);
  const rt::Inspection inspection;
  counters.checks += 1;
  for (int round = 1;; ++round) {
    LeakCycle cycle(caller_stack, is_thorough);
    gc::run_cycle(gc::Cause::kForced, &cycle);
    if (!cycle.record()) {
      forget_proofs();
      --round;  // With no proof left to fall, the next is sure to count.
      continue;
    }
    const bool awaits_destructors = cycle.has_spared_for(LeakCause::kDestructor);
    if (round == kMostRounds || !(awaits_destructors || cycle.has_spared_for(LeakCause::kUnconfirmed))) {
      read(cycle.graph());
      return scrub_detector();
    }
    if (awaits_destructors) rt::await_destructors(gc::destructors_queued());
  }
}

std::size_t own_bytes(const rt::Goroutine& goroutine, const void* context) {
  const base::Range stack = goroutine.stack.range();
  const std::size_t used = stack.contains(context) ? stack.end() - reinterpret_cast<std::uintptr_t>(context) : 1;
  return sizeof goroutine + base::round_up(used, base::os_page_size());
}

}  // namespace weft::leakcheck

weft::LeakStats weft::leak_stats() {
  using leakcheck::counters;
  return {.leaked = counters.leaked,
          .suspects = counters.suspects,
          .retained_bytes = counters.retained_bytes,
          .checks = counters.checks,
          .retracted = counters.retracted,
          .confirmations = counters.confirmations,
          .confirmation_time = std::chrono::nanoseconds(+counters.confirmation_time)};
}
