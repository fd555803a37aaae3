#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace weft::base {

// Finds values by the address ranges that they cover. Ranges must be disjoint, unless they start together: then the
// first one added wins.
template <class Value>
class AddressIndex {
 public:
  void add(std::uintptr_t start, std::uintptr_t end, Value value) {
    if (start < end) ranges_.push_back({start, end, value});
  }

  // Call this between add() and find().
  void sort() {
    std::ranges::stable_sort(ranges_, {}, &Range::start);
    const auto same_start = [](const Range& a, const Range& b) { return a.start == b.start; };
    ranges_.erase(std::unique(ranges_.begin(), ranges_.end(), same_start), ranges_.end());
  }

  [[nodiscard]] const Value* find(std::uintptr_t address) const {
    const auto after = std::ranges::upper_bound(ranges_, address, {}, &Range::start);
    return after != ranges_.begin() && address < after[-1].end ? &after[-1].value : nullptr;
  }

 private:
  struct Range {
    std::uintptr_t start;
    std::uintptr_t end;
    Value value;
  };
  std::vector<Range> ranges_;
};

}  // namespace weft::base
