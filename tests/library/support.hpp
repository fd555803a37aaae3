#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <random>
#include <weft/weft.hpp>

#include "tests/shake/shaken.hpp"
#include "tests/support/procs.hpp"

using namespace std::chrono_literals;

// Runs `body` at several GOMAXPROCS, from a plain thread and from a goroutine.
inline void everywhere(const std::function<void()>& body) {
  AT_SEVERAL_PROCS();
  const bool in_goroutine = GENERATE(false, true);
  CAPTURE(in_goroutine);
  in_goroutine ? weft::run(body) : body();
}

// Only one goroutine of the bubble may use Catch2's assertions.
inline void in_bubble(const std::function<void()>& body) {
  AT_SEVERAL_PROCS();
  weft::synctest::run(body);
}

inline bool is_closed(const weft::Receiver<weft::Unit>& channel) { return channel.try_recv().closed(); }

inline std::size_t live_heap() {
  weft::collect();
  weft::collect();  // Destructors keep what they reach for one more cycle.
  return weft::gc_stats().live_bytes;
}

class Dice {
 public:
  explicit Dice(unsigned seed) : engine_(seed) {}

  std::size_t below(std::size_t limit) { return engine_() % limit; }
  std::chrono::seconds seconds_below(std::size_t limit) { return std::chrono::seconds(below(limit)); }

 private:
  std::mt19937 engine_;
};
