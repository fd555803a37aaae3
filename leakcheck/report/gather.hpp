// From a leak cycle's graph to a report.
#pragma once

#include <optional>
#include <unordered_set>
#include <weft/leakcheck/leaks.hpp>

#include "base/pages.hpp"
#include "rt/goroutine/heritage.hpp"

namespace weft::leakcheck {

struct Graph;

struct Query {
  enum class Suspects : std::uint8_t {
    kNone,
    kLongBlocked,
    kSurvivors,  // every goroutine that is not leaked
  };

  const LeakOptions& options;
  Suspects suspects = Suspects::kNone;
  const rt::LeakScope* scope = nullptr;  // null for the whole process
  base::Range caller_stack{};
  std::uint64_t caller = 0;  // a goroutine to leave out
  std::uint64_t body = 0;    // one that is never ignored, or a test that had not finished could pass
  // For reclaiming: the cycle is a thorough one, and this is called with its results while they are current.
  std::optional<FunctionRef<void(const Graph&, LeakReport&)>> act{};

  // In a MutatorScope, which keeps the goroutine's heritage from being freed.
  [[nodiscard]] bool covers(const rt::Goroutine& goroutine) const;
};

struct Answer {
  LeakReport report;
  std::unordered_set<std::uint64_t> ignored;  // goroutines
};

// Runs a leak cycle. Only from a detector.
Answer examine(const Query& query);

// The proven leaks alone, from any goroutine or thread.
LeakReport find_proofs();

}  // namespace weft::leakcheck
