// What the leak detector found. docs/leaks.md says exactly what "leaked" proves.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>
#include <weft/base/frame.hpp>

namespace weft {

enum class LeakCause : std::uint8_t {
  // Proofs.
  kUnreachable,    // nothing that can still run has the means to wake it
  kNothingToWake,  // it waits on nil channels, or in an empty select
  kSelfLock,       // it holds the lock that it waits for
  kLockCycle,
  kHolderExited,
  kHolderLeaked,
  // Suspicions.
  kReachable,      // something could still wake it, but has not
  kHiddenPointer,  // only a raw pointer could, and that may be stale
  kDestructor,     // only a dead object's destructor could
  kUnconfirmed,    // some thread would not stop, so memory could not be searched
  kIO,
  kTimer,  // it sleeps, or waits with a deadline
  kRunning,
};

constexpr bool is_proof(LeakCause cause) { return cause < LeakCause::kReachable; }
// "unreachable", "lock-cycle" and so on.
std::string_view name_of(LeakCause cause);

// Goroutines that are stuck in the same way: at one stack, from one go(), for one cause and with the same labels.
struct LeakFinding {
  LeakCause cause = LeakCause::kUnreachable;
  std::string explanation;  // one sentence
  std::string wait_reason;  // "chan send"
  std::size_t count = 0;
  std::ptrdiff_t growth = 0;       // of `count`, since find_leaks() last ran
  std::chrono::nanoseconds age{};  // how long the first of them has been blocked
  std::size_t retained_bytes = 0;  // their stacks and, if leaked, the managed objects that only leaks keep alive

  Frame blocked_at;  // the innermost frame of the user's
  Frame started_at;
  std::optional<Frame> channel_made_at;
  std::vector<Frame> stack;  // innermost first
  std::vector<std::pair<std::string, std::string>> labels;
  std::string kept_by;  // for a suspect: what holds the means to wake it, if that is known

  // The index of the finding whose goroutines could have woken these. In a deadlock, following it leads back here.
  std::optional<std::size_t> waits_for;
  int depth = 0;  // 0 for a root cause; otherwise one more than the finding that it waits for

  std::vector<std::uint64_t> goroutines;  // their ids, ascending
  std::vector<std::uintptr_t> pcs;        // the stack, unsymbolised

  std::string left_because{};  // from reclaim_leaks(): one sentence

  [[nodiscard]] bool is_proven() const { return is_proof(cause); }
};

struct LeakReport {
  std::size_t leaked = 0;    // goroutines proven stuck for good
  std::size_t suspects = 0;  // those that look it, without proof
  // Leaks first, then suspects. Each root cause is followed by the findings that are stuck behind it.
  std::vector<LeakFinding> findings{};
  std::size_t retracted = 0;  // goroutines that were reported as leaked and then woke, since the process started
  std::size_t reclaimed = 0;  // by the reclaim_leaks() that made this report, which does not list them

  [[nodiscard]] bool empty() const { return leaked == 0 && suspects == 0; }
};

// In colour if the stream is std::cout or std::cerr on a terminal, and NO_COLOR is not set.
std::ostream& operator<<(std::ostream& out, const LeakReport& report);

}  // namespace weft
