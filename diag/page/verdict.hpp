// From the evidence to plain words: what is delaying goroutines, and what to change.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "diag/page/evidence.hpp"

namespace weft::diag {

struct Suspect {
  std::string_view name;  // "Assists", "Pauses", "Throttling" or "Scheduling"
  std::string figure{};   // "12%"
  std::string caption{};  // what the figure measures
  double share = 0;       // of the program's time that it took

  // Empty unless it is to blame.
  std::string headline{};
  std::string detail{};
  std::string advice{};
};

// All four, those that are to blame first, and the worst of them foremost.
std::vector<Suspect> judge(const Evidence& evidence);

}  // namespace weft::diag
