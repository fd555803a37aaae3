#include <vector>

#include "leakcheck/proof/confirm.hpp"

namespace weft::leakcheck {
namespace {

void blame_lock_holders(Graph& graph) {
  for (const Sleeper& holder : graph.sleepers) {
    if (!holder.is_stuck()) continue;
    for (Index next = holder.first_blocked; next != kNone; next = graph.lock_edges[next].next) {
      Sleeper& waiter = graph.sleepers[graph.lock_edges[next].waiter];
      const LeakCause cause = waiter.verdict.cause;
      if (!waiter.is_stuck() || cause == LeakCause::kHolderExited || cause == LeakCause::kSelfLock) continue;
      waiter.behind = graph.index_of(holder);
      waiter.verdict.cause = &waiter == &holder ? LeakCause::kSelfLock : LeakCause::kHolderLeaked;
    }
  }
}

// Each waiter has one holder by now, so a walk that meets its own track has found a cycle.
void name_lock_cycles(Graph& graph) {
  std::vector<Index> walk_of(graph.sleepers.size(), kNone);
  const auto is_on_chain = [&](Index index) {
    return graph.sleepers[index].is_candidate() && graph.sleepers[index].verdict.cause == LeakCause::kHolderLeaked;
  };
  for (Index start = 0; start < graph.sleepers.size(); ++start) {
    Index at = start;
    for (; is_on_chain(at) && walk_of[at] == kNone; at = graph.sleepers[at].behind) walk_of[at] = start;
    if (walk_of[at] != start) continue;
    for (; is_on_chain(at); at = graph.sleepers[at].behind) graph.sleepers[at].verdict.cause = LeakCause::kLockCycle;
  }
}

// A stuck sleeper that holds what this one waits on, or else one that points into its frames.
Index holder_of_means(const Graph& graph, const Sleeper& sleeper) {
  for (const Need& need : graph.needs_of(sleeper)) {
    if (need.gate == kNone) continue;
    const Gate& gate = graph.gates[need.gate];
    const Index owner = graph.owner_of(need.object);
    const Index holder = owner != kNone ? owner : need.rights == detail::kMaySend ? gate.sender : gate.holder;
    if (holder != kNone && holder != graph.index_of(sleeper)) return holder;
  }
  return sleeper.behind;
}

}  // namespace

void assign_blame(Graph& graph) {
  if (graph.lock_edges.size() != 0) {
    blame_lock_holders(graph);
    name_lock_cycles(graph);
  }
  for (Sleeper& sleeper : graph.sleepers) {
    const LeakCause cause = sleeper.verdict.cause;
    if (!sleeper.is_candidate() || cause == LeakCause::kHolderExited || cause == LeakCause::kNothingToWake) continue;
    const Index behind = cause == LeakCause::kUnreachable ? holder_of_means(graph, sleeper) : sleeper.behind;
    const bool is_blamed = behind != kNone && graph.sleepers[behind].is_stuck();
    sleeper.verdict.behind = is_blamed ? graph.sleepers[behind].verdict.goroutine : 0;
  }
}

}  // namespace weft::leakcheck
