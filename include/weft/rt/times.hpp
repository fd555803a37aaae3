// Where goroutines' time goes.
#pragma once

#include <chrono>
#include <weft/gc/histogram.hpp>

namespace weft {

// Wall-clock time. The first four add up to all of it.
struct GoroutineTimes {
  std::chrono::nanoseconds running{};   // holding a P
  std::chrono::nanoseconds runnable{};  // ready, but waiting for a P
  std::chrono::nanoseconds waiting{};   // on a channel, a lock, the clock, the network or the collector
  std::chrono::nanoseconds syscall{};   // in blocking(), or in a call that has lost its P
  std::chrono::nanoseconds assist{};    // the part of `running` that went on marking for the collector

  friend GoroutineTimes operator-(const GoroutineTimes& a, const GoroutineTimes& b) {
    return {a.running - b.running, a.runnable - b.runnable, a.waiting - b.waiting, a.syscall - b.syscall,
            a.assist - b.assist};
  }
};

// The calling goroutine's times since it first called this; subtract two readings to measure a request. From that call
// on, the goroutine reads the clock whenever it changes state. Throws Panic on a plain thread.
GoroutineTimes goroutine_times();

// How long goroutines have been runnable before they ran, since the process began. The counts are estimates.
Histogram scheduling_latencies();

}  // namespace weft
