// Puts groups into words and into order.
#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "base/stack_frames.hpp"
#include "leakcheck/report/group.hpp"

namespace weft::leakcheck {
namespace {

using rt::WaitReason;

std::string_view why_unreachable(WaitReason reason) {
  switch (reason) {
    case WaitReason::kChanSend: return "Nothing that can still run holds the channel, so nobody will receive.";
    case WaitReason::kChanReceive: return "Nothing that can still run can send on the channel, close it or cancel it.";
    case WaitReason::kSelect: return "Nothing that can still run can make any case of the select ready.";
    case WaitReason::kWaitGroup:
      return "Nothing that can still run holds the WaitGroup, so its count will stay above zero.";
    case WaitReason::kCond: return "Nothing that can still run holds the Cond, so nobody will notify it.";
    case WaitReason::kSemaphore: return "Nothing that can still run holds the Semaphore, so nobody will release it.";
    case WaitReason::kCoroutine: return "Nothing that can still run holds the other side of the pull iterator.";
    default: return "The lock's holder no longer has any way to reach it, so it will stay locked.";
  }
}

std::string explain(const Group& group) {
  switch (group.site.cause) {
    case LeakCause::kUnreachable: return std::string(why_unreachable(group.site.reason));
    case LeakCause::kNothingToWake:
      if (group.site.reason == WaitReason::kHalfUnwound) return "It had leaked, and could not be reclaimed.";
      return group.site.reason == WaitReason::kEmptySelect ? "A select with no cases blocks for ever."
                                                           : "A nil channel is never ready.";
    case LeakCause::kSelfLock: return "It waits for a lock that it holds itself.";
    case LeakCause::kLockCycle:
      return fmt::format("It is in a lock cycle: goroutine {}, which is in its way, waits for it in turn.",
                         group.behind);
    case LeakCause::kHolderExited: return fmt::format("Goroutine {} exited while it held the lock.", group.behind);
    case LeakCause::kHolderLeaked:
      return fmt::format("Goroutine {} is in its way at the lock, and has leaked too.", group.behind);
    case LeakCause::kReachable: return "It is still blocked, though something that can run has the means to wake it.";
    case LeakCause::kHiddenPointer: return "Only a raw pointer, which may be stale, leads to the means to wake it.";
    case LeakCause::kDestructor: return "Only the destructor of a dead object, which has yet to run, could wake it.";
    case LeakCause::kUnconfirmed:
      return "No managed pointer leads to the means to wake it, but memory could not be searched for raw ones: a "
             "thread blocks SIGURG, or /proc is missing.";
    case LeakCause::kIO: return "It is waiting for a descriptor, whose other end may have gone.";
    case LeakCause::kTimer: return "It is waiting for a timer, perhaps in a loop that nothing stops.";
    case LeakCause::kRunning: return "It has not finished, though it is not blocked.";
  }
  return {};
}

Frame frame_at(std::uintptr_t pc) { return base::user_frame({&pc, 1}); }

LeakFinding to_finding(Group& group) {
  Site& site = group.site;
  std::sort(group.goroutines.begin(), group.goroutines.end());
  return {.cause = site.cause,
          .explanation = explain(group),
          .wait_reason = std::string(group.state),
          .count = group.goroutines.size(),
          .growth = std::ssize(group.goroutines) - static_cast<std::ptrdiff_t>(group.count_before),
          .age = std::chrono::nanoseconds(group.age),
          .retained_bytes = group.bytes,
          .blocked_at = base::user_frame(site.pcs),
          .started_at = frame_at(site.started_at),
          .channel_made_at = site.made_at != 0 ? std::optional(frame_at(site.made_at)) : std::nullopt,
          .stack = base::stack_frames(site.pcs),
          .labels = std::move(site.labels),
          .kept_by = std::move(group.kept_by),
          .waits_for = std::nullopt,
          .goroutines = std::move(group.goroutines),
          .pcs = std::move(site.pcs)};
}

// For each group, the one that it waits for, or kNone.
std::vector<Index> find_awaited(const std::vector<Group>& groups) {
  std::unordered_map<std::uint64_t, Index> group_of;
  for (const Group& group : groups) {
    if (group.behind != 0) group_of[group.behind] = kNone;
  }
  for (Index i = 0; i < groups.size() && !group_of.empty(); ++i) {
    for (const std::uint64_t id : groups[i].goroutines) {
      if (const auto entry = group_of.find(id); entry != group_of.end()) entry->second = i;
    }
  }
  std::vector<Index> awaited;
  awaited.reserve(groups.size());
  for (const Group& group : groups) awaited.push_back(group.behind != 0 ? group_of[group.behind] : kNone);
  return awaited;
}

// Cuts each cycle at its likeliest cause. A WaitGroup's waiter is seldom that: it waits for others' work to end.
void cut_cycles(const std::vector<Group>& groups, std::vector<Index>& parents) {
  const auto rank = [&](Index i) { return std::pair(groups[i].site.reason == WaitReason::kWaitGroup, i); };
  std::vector<Index> walk_of(groups.size(), kNone);
  for (Index start = 0; start < groups.size(); ++start) {
    Index at = start;
    for (; at != kNone && walk_of[at] == kNone; at = parents[at]) walk_of[at] = start;
    if (at == kNone || walk_of[at] != start) continue;
    Index root = at;
    for (Index member = parents[at]; member != at; member = parents[member])
      root = rank(member) < rank(root) ? member : root;
    parents[root] = kNone;
  }
}

}  // namespace

LeakReport make_report(std::vector<Group> groups) {
  const auto rank = [](const Group& group) { return std::pair(is_proof(group.site.cause), group.goroutines.size()); };
  std::sort(groups.begin(), groups.end(),
            [&](const Group& a, const Group& b) { return rank(a) != rank(b) ? rank(a) > rank(b) : a.site < b.site; });
  const std::vector<Index> awaited = find_awaited(groups);
  std::vector<Index> parents = awaited;
  for (Index i = 0; i < groups.size(); ++i) {
    if (parents[i] != kNone && is_proof(groups[i].site.cause) != is_proof(groups[parents[i]].site.cause))
      parents[i] = kNone;
  }
  cut_cycles(groups, parents);

  // Last first, so that a stack gives them back in order.
  std::vector<std::vector<Index>> children(groups.size());
  std::vector<Index> pending;
  for (auto i = static_cast<Index>(groups.size()); i-- > 0;)
    (parents[i] == kNone ? pending : children[parents[i]]).push_back(i);

  LeakReport report;
  std::vector<std::size_t> position(groups.size());
  while (!pending.empty()) {
    const Index index = pending.back();
    pending.pop_back();
    pending.insert(pending.end(), children[index].begin(), children[index].end());
    position[index] = report.findings.size();
    LeakFinding finding = to_finding(groups[index]);
    if (parents[index] != kNone) finding.depth = report.findings[position[parents[index]]].depth + 1;
    (finding.is_proven() ? report.leaked : report.suspects) += finding.count;
    report.findings.push_back(std::move(finding));
  }
  for (Index i = 0; i < groups.size(); ++i) {
    if (awaited[i] != kNone) report.findings[position[i]].waits_for = position[awaited[i]];
  }
  return report;
}

}  // namespace weft::leakcheck

std::string_view weft::name_of(LeakCause cause) {
  switch (cause) {
    case LeakCause::kUnreachable: return "unreachable";
    case LeakCause::kNothingToWake: return "nothing-to-wake";
    case LeakCause::kSelfLock: return "self-lock";
    case LeakCause::kLockCycle: return "lock-cycle";
    case LeakCause::kHolderExited: return "holder-exited";
    case LeakCause::kHolderLeaked: return "holder-leaked";
    case LeakCause::kReachable: return "reachable";
    case LeakCause::kHiddenPointer: return "hidden-pointer";
    case LeakCause::kDestructor: return "destructor";
    case LeakCause::kUnconfirmed: return "unconfirmed";
    case LeakCause::kIO: return "io";
    case LeakCause::kTimer: return "timer";
    case LeakCause::kRunning: return "running";
  }
  return "";
}
