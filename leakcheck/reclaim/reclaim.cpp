// reclaim_leaks(), in rounds. Each proves the leaks afresh, since unwinding one may have given others a future, and
// takes all that it has chosen off their queues before it wakes any, so that it acts only on proofs that still hold.
//
// A goroutine whose frames anything else points into is not chosen. So children go in one round, and the parent whose
// variables they captured in the next.
#include <algorithm>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "leakcheck/detector.hpp"
#include "leakcheck/proof/census.hpp"
#include "leakcheck/proof/cycle.hpp"
#include "leakcheck/reclaim/unwindable.hpp"
#include "leakcheck/report/gather.hpp"
#include "rt/goroutine/registry.hpp"
#include "rt/sync/evict.hpp"
#include "rt/synctest/bubble.hpp"

namespace weft::leakcheck {
namespace {

using rt::Goroutine;

constexpr std::size_t kStackToUnwind = 8 * base::kKiB;

// Empty if there is none.
std::string_view obstacle(const Sleeper& sleeper, const void* context, const UnwindProbe& probe) {
  const Goroutine& goroutine = *sleeper.goroutine;
  if (goroutine.is_evicted)
    return "It was unwound part of the way, and a noexcept function or a destructor stopped it.";
  if (goroutine.reason == rt::WaitReason::kCoroutine) return "It is one side of a pull iterator.";
  if (rt::bubble_of(goroutine) != nullptr) return "It is in a synctest bubble.";
  if (!probe.reaches_bottom(goroutine, context))
    return "A noexcept function, a destructor or a catch (...) is on its stack.";
  if (reinterpret_cast<std::uintptr_t>(context) - goroutine.stack.range().base < kStackToUnwind)
    return "Too little of its stack is left to unwind it.";
  if (sleeper.is(Sleeper::kExposed) || sleeper.is(Sleeper::kLent)) return "Something else may point into its frames.";
  return {};
}

class Reclaimer {
 public:
  explicit Reclaimer(const Query& query) : query_(query) {}

  LeakReport run() {
    const auto act = [&](const Graph& graph, LeakReport& report) {
      UnwindProbe::with([&](const UnwindProbe& probe) { evict(graph, report, probe); });
      for (const Evicted& one : evicted_) one.goroutine->wait->wake();
      if (!evicted_.empty()) forget_proofs();
    };
    Query query = query_;
    query.act.emplace(act);
    for (;;) {
      LeakReport report = examine(query).report;
      if (evicted_.empty()) {
        report.reclaimed = std::count_if(all_.begin(), all_.end(), std::mem_fn(&Evicted::has_ended));
        return report;
      }
      await_unwinding();
      all_.insert(all_.end(), evicted_.begin(), evicted_.end());
      evicted_.clear();
    }
  }

 private:
  struct Evicted {
    Goroutine* goroutine;
    std::uint64_t id;

    [[nodiscard]] bool has_ended() const { return rt::has_ended(*goroutine, id); }
    [[nodiscard]] bool is_blocked() const {
      return goroutine->status >= rt::Status::kWaiting && can_leak(goroutine->reason);
    }
  };

  void evict(const Graph& graph, LeakReport& report, const UnwindProbe& probe) {
    std::unordered_map<std::uint64_t, LeakFinding*> findings;
    for (LeakFinding& finding : report.findings) {
      for (const std::uint64_t id : finding.goroutines) findings[id] = &finding;
    }
    // Later leaks are left for a later call, or a program that keeps leaking would keep this one from returning.
    if (!wanted_) {
      wanted_.emplace();
      for (const auto& entry : findings) wanted_->insert(entry.first);
    }
    evicted_.reserve(findings.size());  // Nothing may throw once one has been evicted.
    std::vector<std::string_view> reasons(report.findings.size());
    for (const Sleeper& sleeper : graph.sleepers) {
      const std::uint64_t id = sleeper.verdict.goroutine;
      const auto entry = findings.find(id);
      if (entry == findings.end()) continue;
      Goroutine& goroutine = *sleeper.goroutine;
      std::string_view reason = "It leaked while others were being reclaimed.";
      inspect_waiting(goroutine, [&](const void* context) {
        if (!wanted_->contains(id) || goroutine.status != rt::Status::kLeaked || goroutine.id != id) return;
        reason = obstacle(sleeper, context, probe);
        if (!reason.empty()) return;
        if (rt::try_evict(*goroutine.wait)) {
          goroutine.is_evicted = true;
          evicted_.push_back({&goroutine, id});
        } else {
          reason = "What it waits for was in use.";
        }
      });
      reasons[entry->second - report.findings.data()] = reason;
    }
    for (std::size_t i = 0; i < reasons.size() && evicted_.empty(); ++i) report.findings[i].left_because = reasons[i];
  }

  // One that is blocked gets a moment, since a destructor may be waiting for a lock. After that it is the next round's
  // to say whether it is stuck.
  void await_unwinding() const {
    const base::Nanos deadline = rt::deadline_after(base::now(), query_.options.patience);
    const auto nap = [] { rt::sleep_until(base::now() + base::kMillisecond, rt::WaitReason::kLeakCheck); };
    for (int quiet_naps = 0; quiet_naps < 20 && base::now() < deadline; nap()) {
      if (std::all_of(evicted_.begin(), evicted_.end(), std::mem_fn(&Evicted::has_ended))) return;
      const auto is_quiet = [](const Evicted& one) { return one.has_ended() || one.is_blocked(); };
      quiet_naps = std::all_of(evicted_.begin(), evicted_.end(), is_quiet) ? quiet_naps + 1 : 0;
    }
  }

  const Query& query_;
  std::optional<std::unordered_set<std::uint64_t>> wanted_;
  std::vector<Evicted> evicted_;  // in this round
  std::vector<Evicted> all_;
};

}  // namespace
}  // namespace weft::leakcheck

weft::LeakReport weft::detail::reclaim_leaks(const LeakOptions& options) {
  using namespace leakcheck;
  LeakReport report;
  run_detector([&](base::Range stack) {
    contain_failed_unwinding();
    report = Reclaimer({.options = options, .caller_stack = stack}).run();
  });
  return report;
}
