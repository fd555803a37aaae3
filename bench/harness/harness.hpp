// The C++ twin of peers/go/main.go. Each workload checks its own answer and prints lines of "name.figure value unit".
// Lower is better for every figure.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <span>
#include <string_view>

namespace bench {

using Int = std::int64_t;  // Go's int.
using Clock = std::chrono::steady_clock;
using Milliseconds = std::chrono::duration<double, std::milli>;
using Microseconds = std::chrono::duration<double, std::micro>;

// A static Workload adds itself to the program.
struct Workload {
  Workload(std::string_view name, Int default_size, void (*run)(Int size));
};

// Reads "NAME [SIZE]" and returns that run. Otherwise lists the names and exits with kUnknownWorkload.
std::function<void()> choose_workload(int argc, char** argv);
inline constexpr int kUnknownWorkload = 2;

void report(std::string_view figure, double value, std::string_view unit);
void report(std::string_view figure, Milliseconds value);
void report(std::string_view figure, Microseconds value);
void report_peak_rss();
void report_tail(std::span<Clock::duration> latencies);  // Sorts them.

// Reads a field such as VmRSS from /proc/self/status.
double status_kib(std::string_view field);

[[noreturn]] void fail(const char* claim);

inline void check(bool holds, const char* claim) {
  if (!holds) fail(claim);
}

template <class F>
Milliseconds time_of(F&& body) {
  const auto start = Clock::now();
  body();
  return Clock::now() - start;
}

template <class F>
void per_op(Int ops, F&& body) {
  report("time", time_of(body).count() * 1e6 / static_cast<double>(ops), "ns/op");
}

constexpr Int sum_below(Int n) { return n * (n - 1) / 2; }

// The generator of the Go peer's cache workload, so that all sides touch the same keys.
inline Int next_random(std::uint64_t& state) {
  state = state * 6364136223846793005U + 1442695040888963407U;
  return static_cast<Int>(state >> 33);
}

}  // namespace bench
