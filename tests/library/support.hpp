#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <weft/weft.hpp>

#include "tests/shake/shaken.hpp"
#include "tests/support/dice.hpp"
#include "tests/support/procs.hpp"

using namespace std::chrono_literals;
using weft::test::Dice;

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
