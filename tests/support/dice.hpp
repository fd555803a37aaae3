#pragma once

#include <chrono>
#include <cstddef>
#include <random>

namespace weft::test {

// A property test's choices, which are the same for a seed with any standard library.
class Dice {
 public:
  explicit Dice(unsigned seed) : engine_(seed) {}
  int below(std::size_t limit) { return static_cast<int>(engine_() % limit); }
  std::chrono::seconds seconds_below(std::size_t limit) { return std::chrono::seconds(below(limit)); }

 private:
  std::mt19937 engine_;
};

}  // namespace weft::test
