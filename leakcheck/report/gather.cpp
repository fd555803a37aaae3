#include "leakcheck/report/gather.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <unordered_map>
#include <unordered_set>

#include "base/metadata.hpp"
#include "base/stack_frames.hpp"
#include "gc/mutator.hpp"
#include "leakcheck/detector.hpp"
#include "leakcheck/proof/census.hpp"
#include "leakcheck/proof/cycle.hpp"
#include "leakcheck/report/group.hpp"
#include "rt/chan/channel.hpp"
#include "rt/debug/snapshot.hpp"
#include "rt/goroutine/registry.hpp"
#include "rt/host/roots.hpp"

namespace weft::leakcheck {
namespace {

using base::Nanos;
using rt::Goroutine;
using rt::WaitReason;
using Suspects = Query::Suspects;

// What reports on the whole process remember of each other. It belongs to whoever's turn it is.
struct History {
  std::map<Site, std::size_t> counts;
  std::unordered_map<std::uint64_t, Nanos> first_seen;  // of the goroutines that have been seen waiting for a timer
};

History& history() {
  static base::Immortal<History> history;
  return *history;
}

// One goroutine, as seen while it was held still.
struct Sighting {
  rt::Snapshot snapshot;
  LeakCause cause = LeakCause::kRunning;
  std::uintptr_t made_at = 0;
  std::size_t bytes = 0;
  Ptr<const rt::Heritage> heritage{};
};

// A select's waiters are in no fixed order, so this is the lowest.
std::uintptr_t channel_maker(const rt::Wait& wait) {
  std::uintptr_t lowest = 0;
  for (const rt::Waiter& waiter : wait.waiters()) {
    if (waiter.waker_rights == 0) continue;
    const std::uintptr_t pc = static_cast<const rt::Channel*>(waiter.object)->made_at - 1;
    lowest = lowest == 0 ? pc : std::min(lowest, pc);
  }
  return lowest;
}

class Gatherer {
 public:
  Gatherer(const Query& query, const Graph& graph) : query_(query), graph_(graph) {}

  std::vector<Group> gather() {
    const std::span goroutines = rt::all_goroutines();
    const Sleeper* next = graph_.sleepers.begin();
    for (Goroutine& goroutine : goroutines) {
      const Sleeper* sleeper = next != graph_.sleepers.end() && next->goroutine == &goroutine ? next++ : nullptr;
      if (sleeper != nullptr) graph_.prefetch_stuck(*sleeper);
      if (goroutine.status > rt::Status::kNewborn && !goroutine.is_system) consider(goroutine, sleeper);
    }
    if (!moving_.empty()) add_moving();
    if (query_.suspects == Suspects::kLongBlocked) {
      history().first_seen = std::move(first_seen_);
      drop_lone_loops();
    }
    return std::move(groups_);
  }

 private:
  void consider(Goroutine& goroutine, const Sleeper* sleeper) {
    if (sleeper != nullptr && sleeper->verdict.goroutine != goroutine.id) sleeper = nullptr;
    if (query_.suspects == Suspects::kNone && goroutine.status != rt::Status::kLeaked) return;
    const Nanos known_for = query_.suspects == Suspects::kLongBlocked ? time_known(goroutine, sleeper) : 0;
    Sighting sighting;
    bool is_wanted = false;
    const bool is_waiting = inspect_waiting(goroutine, [&](const void* context) {
      if (goroutine.is_system || !query_.covers(goroutine)) return;
      sighting.cause = cause_of(goroutine, sleeper);
      is_wanted = is_proof(sighting.cause) || is_suspect(goroutine, sighting.cause, known_for);
      if (!is_wanted) return;
      sighting.snapshot = rt::snapshot_of(goroutine, context, stacks_, now_);
      sighting.made_at = channel_maker(*goroutine.wait);
      sighting.bytes = is_proof(sighting.cause) ? sleeper->verdict.retained_bytes : own_bytes(goroutine, context);
      sighting.heritage = detail::PtrAccess::adopt(rt::heritage_of(goroutine));
    });
    if (is_wanted) add(sighting, sleeper);
    if (is_waiting || query_.suspects != Suspects::kSurvivors) return;
    const gc::MutatorScope scope;
    if (query_.covers(goroutine)) {
      moving_.try_emplace(+goroutine.id, detail::PtrAccess::adopt(rt::heritage_of(goroutine)));
    }
  }

  static LeakCause cause_of(const Goroutine& goroutine, const Sleeper* sleeper) {
    if (sleeper != nullptr && is_proof(sleeper->verdict.cause) == (goroutine.status == rt::Status::kLeaked))
      return sleeper->verdict.cause;
    if (goroutine.reason == WaitReason::kIO) return LeakCause::kIO;
    if (goroutine.reason == WaitReason::kSleep) return LeakCause::kTimer;
    if (!can_leak(goroutine.reason)) return LeakCause::kRunning;
    return goroutine.wait->has_deadline() ? LeakCause::kTimer : LeakCause::kReachable;
  }

  [[nodiscard]] bool is_suspect(const Goroutine& goroutine, LeakCause cause, Nanos known_for) const {
    if (query_.suspects != Suspects::kLongBlocked) return query_.suspects == Suspects::kSurvivors;
    const Nanos threshold = query_.options.suspect_after.count();
    const bool is_old = now_ - goroutine.waiting_since >= threshold;
    switch (cause) {
      case LeakCause::kRunning: return false;
      case LeakCause::kReachable:
      case LeakCause::kIO: return is_old;
      case LeakCause::kTimer: return is_old || known_for >= threshold;
      default: return true;
    }
  }

  // A loop around a timer is never blocked for long, so what counts is how long ago a report first met it.
  Nanos time_known(const Goroutine& goroutine, const Sleeper* sleeper) {
    const std::uint64_t id = goroutine.id;
    const auto known = history().first_seen.find(id);
    if (known != history().first_seen.end()) return now_ - (first_seen_[id] = known->second);
    const bool may_have_timer = goroutine.reason == WaitReason::kSleep || can_leak(goroutine.reason);
    if (goroutine.status == rt::Status::kWaiting && may_have_timer && sleeper == nullptr) first_seen_[id] = now_;
    return 0;
  }

  // One loop from one place is the program's own doing.
  void drop_lone_loops() {
    std::unordered_map<std::uintptr_t, std::size_t> loops;
    for (const Group& group : groups_) loops[group.site.started_at] += group.goroutines.size();
    std::erase_if(groups_, [&](const Group& group) {
      const bool is_blocked = can_leak(group.site.reason) && group.age >= query_.options.suspect_after.count();
      return group.site.cause == LeakCause::kTimer && loops[group.site.started_at] == 1 && !is_blocked;
    });
  }

  void add_moving() {
    const rt::Census census([&](const Goroutine& goroutine) { return moving_.contains(goroutine.id); });
    for (const rt::Snapshot& snapshot : census.goroutines()) {
      Sighting sighting{.snapshot = snapshot, .bytes = sizeof(Goroutine), .heritage = moving_[snapshot.id]};
      sighting.snapshot.pcs = stacks_.pcs(stacks_.intern(snapshot.pcs));
      add(sighting, nullptr);
    }
  }

  void add(const Sighting& sighting, const Sleeper* sleeper) {
    const rt::Snapshot& snapshot = sighting.snapshot;
    Group& group = group_for(sighting);
    group.goroutines.push_back(snapshot.id);
    group.age = std::max(group.age, snapshot.waited);
    group.bytes += sighting.bytes;
    if (sleeper == nullptr) return;
    if (group.behind == 0) group.behind = sleeper->verdict.behind;
    if (group.sleeper == kNone) group.sleeper = graph_.index_of(*sleeper);
  }

  Group& group_for(const Sighting& sighting) {
    const rt::Snapshot& snapshot = sighting.snapshot;
    const Key key{snapshot.pcs.data(), snapshot.creator_pc, sighting.made_at,
                  snapshot.reason,     sighting.cause,      labels_of(sighting.heritage)};
    const auto [entry, is_new] = indices_.try_emplace(key, groups_.size());
    if (is_new) {
      groups_.push_back({.site = {.pcs = {snapshot.pcs.begin(), snapshot.pcs.end()},
                                  .started_at = snapshot.creator_pc,
                                  .made_at = sighting.made_at,
                                  .reason = snapshot.reason,
                                  .cause = sighting.cause,
                                  .labels = *std::get<const Labels*>(key)},
                         .state = rt::state_of(snapshot)});
    }
    return groups_[entry->second];
  }

  const Labels* labels_of(const Ptr<const rt::Heritage>& heritage) {
    if (last_labels_ != nullptr && heritage == last_heritage_) return last_labels_;
    Labels labels;
    if (heritage) {
      for (const Label& label : heritage->labels) labels.emplace_back(label.key, label.value);
    }
    last_heritage_ = heritage;
    return last_labels_ = &*label_sets_.insert(std::move(labels)).first;
  }

  using Key = std::tuple<const std::uintptr_t*, std::uintptr_t, std::uintptr_t, WaitReason, LeakCause, const Labels*>;

  const Query& query_;
  const Graph& graph_;
  const Nanos now_ = base::now();
  base::UnwindCache stacks_;
  std::vector<Group> groups_;
  std::map<Key, std::size_t> indices_;
  std::set<Labels> label_sets_;
  Ptr<const rt::Heritage> last_heritage_;
  const Labels* last_labels_ = nullptr;
  base::MetadataMap<std::uint64_t, Ptr<const rt::Heritage>> moving_;  // survivors that are not waiting
  std::unordered_map<std::uint64_t, Nanos> first_seen_;
};

void preload_symbols(const std::vector<Group>& groups) {
  std::unordered_set<std::uintptr_t> pcs;
  for (const Group& group : groups) {
    pcs.insert(group.site.pcs.begin(), group.site.pcs.end());
    pcs.insert({group.site.started_at, group.site.made_at});
  }
  pcs.erase(0);
  base::preload_symbols(std::vector(pcs.begin(), pcs.end()));
}

bool is_ignored(const Group& group, const Query& query) {
  const std::vector<std::string>& names = query.options.ignore;
  if (names.empty() || std::count(group.goroutines.begin(), group.goroutines.end(), query.body) != 0) return false;
  std::vector<Frame> frames = base::stack_frames(group.site.pcs);
  frames.push_back(base::user_frame({&group.site.started_at, 1}));
  return std::any_of(frames.begin(), frames.end(), [&](const Frame& frame) {
    return std::any_of(names.begin(), names.end(), [&](const std::string& name) {
      return !name.empty() && frame.function.find(name) != std::string::npos;
    });
  });
}

void measure_growth(std::vector<Group>& groups, const Query& query) {
  std::map<Site, std::size_t> counts;
  for (Group& group : groups) {
    const auto before = query.scope == nullptr ? history().counts.find(group.site) : history().counts.end();
    group.count_before = before != history().counts.end() ? before->second : 0;
    if (query.suspects == Suspects::kLongBlocked) counts[group.site] = group.goroutines.size();
  }
  if (query.suspects == Suspects::kLongBlocked) history().counts = std::move(counts);
}

}  // namespace

bool Query::covers(const rt::Goroutine& goroutine) const {
  if (goroutine.id == caller || (goroutine.status >= rt::Status::kWaiting && is_parked_main(goroutine))) return false;
  if (scope == nullptr) return true;
  const auto* heritage = static_cast<const rt::Heritage*>(__atomic_load_n(&goroutine.heritage, __ATOMIC_ACQUIRE));
  return heritage != nullptr && heritage->leak_scope.get() == scope;
}

Answer examine(const Query& query) {
  Answer answer;
  run_leak_cycle(query.caller_stack, query.act.has_value(), [&](const Graph& graph) {
    std::vector<Group> groups = Gatherer(query, graph).gather();
    preload_symbols(groups);
    measure_growth(groups, query);
    std::erase_if(groups, [&](const Group& group) {
      const bool goes = is_ignored(group, query);
      if (goes) answer.ignored.insert(group.goroutines.begin(), group.goroutines.end());
      return goes;
    });
    name_keepers(groups, graph);
    answer.report = make_report(std::move(groups));
    answer.report.retracted = counters.retracted;
    if (query.suspects == Suspects::kLongBlocked) counters.suspects = answer.report.suspects;
    if (query.act) (*query.act)(graph, answer.report);
  });
  return answer;
}

LeakReport find_proofs() {
  LeakReport report;
  run_detector([&](base::Range stack) { report = examine({.options = {}, .caller_stack = stack}).report; });
  return report;
}

}  // namespace weft::leakcheck

weft::LeakReport weft::detail::find_leaks(const LeakOptions& options) {
  using namespace leakcheck;
  LeakReport report;
  run_detector([&](base::Range stack) { report = examine({options, Suspects::kLongBlocked, nullptr, stack}).report; });
  return report;
}
