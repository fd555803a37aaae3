// A finding before it has been put into words.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "leakcheck/proof/graph.hpp"

namespace weft::leakcheck {

using Labels = std::vector<std::pair<std::string, std::string>>;

// What the goroutines of one finding have in common.
struct Site {
  std::vector<std::uintptr_t> pcs;
  std::uintptr_t started_at = 0;
  std::uintptr_t made_at = 0;
  rt::WaitReason reason = rt::WaitReason::kNone;
  LeakCause cause = LeakCause::kUnreachable;
  Labels labels;

  bool operator<(const Site& other) const {
    return std::tie(started_at, made_at, cause, pcs, labels) <
           std::tie(other.started_at, other.made_at, other.cause, other.pcs, other.labels);
  }
};

struct Group {
  Site site;
  std::string_view state;
  std::vector<std::uint64_t> goroutines{};
  std::size_t count_before = 0;
  base::Nanos age = 0;
  std::size_t bytes = 0;
  std::uint64_t behind = 0;  // a goroutine that could have woken one of them
  Index sleeper = kNone;     // one of them
  std::string kept_by{};
};

// Sets the suspects' `kept_by`.
void name_keepers(std::vector<Group>& groups, const Graph& graph);

LeakReport make_report(std::vector<Group> groups);

}  // namespace weft::leakcheck
