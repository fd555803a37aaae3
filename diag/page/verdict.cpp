#include "diag/page/verdict.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace weft::diag {
namespace {

using std::chrono::nanoseconds;
using namespace std::chrono_literals;

// Below these, a cause is not worth anyone's time.
constexpr double kNotableShare = 0.01;
constexpr nanoseconds kNotableAssist = 5ms;  // for each P, in one cycle
constexpr nanoseconds kNotablePause = 2ms;
constexpr nanoseconds kNotableLatency = 5ms;

std::string time_text(nanoseconds time) {
  const double s = seconds(time);
  if (time >= 999500us) return fmt::format("{:.1f} s", s);
  return time >= 999500ns ? fmt::format("{:.3g} ms", s * 1e3) : fmt::format("{:.0f} µs", s * 1e6);
}

std::string percent_text(double share) {
  return fmt::format("{:.{}f}%", share * 100, share < 0.1 && share > 0 ? 1 : 0);
}

std::string size_text(double bytes) { return fmt::format("{:.0f} MiB", bytes / (1U << 20U)); }

std::string place_text(const Frame& frame) {
  if (frame.file.empty()) return frame.function;
  return fmt::format("{} ({}:{})", frame.function, frame.file.substr(frame.file.rfind('/') + 1), frame.line);
}

double share_of(nanoseconds part, nanoseconds whole) {
  return whole > 0ns ? std::min(1.0, seconds(part) / seconds(whole)) : 0;
}

// Empty if the collector has been turned off since.
std::string setting_advice(const Evidence& evidence) {
  const auto live = static_cast<double>(evidence.gc.live_bytes);
  const auto is_squeezed = [](const GcCycle& cycle) { return cycle.trigger == "memory limit"; };
  const bool has_limit = evidence.memory_limit != SIZE_MAX;
  if (evidence.gc_percent < 0 && !has_limit) return {};
  if (has_limit &&
      (evidence.gc_percent < 0 || std::any_of(evidence.cycles.begin(), evidence.cycles.end(), is_squeezed))) {
    return fmt::format("raise GOMEMLIMIT: its {} leave too little room above the {} that are alive",
                       size_text(static_cast<double>(evidence.memory_limit)), size_text(live));
  }
  const double percent = std::max(100.0, 2.0 * evidence.gc_percent);
  const double goal = std::max(live, static_cast<double>(evidence.gc.goal_bytes));
  const double heap = live + (goal - live) * percent / std::max(1, evidence.gc_percent);
  return fmt::format("set GOGC={:.0f}, for fewer cycles and a heap of about {}", percent, size_text(heap));
}

Suspect judge_assists(const Evidence& evidence) {
  nanoseconds total{};
  nanoseconds worst{};
  bool was_limited = false;
  for (const GcCycle& cycle : evidence.cycles) {
    total += cycle.assist_time / cycle.procs;
    worst = std::max(worst, cycle.assist_time / cycle.procs);
    was_limited = was_limited || cycle.cpu_limited;
  }
  const double share = share_of(total, evidence.window);
  Suspect suspect{"Assists", percent_text(share), "of the Ps' time", share};
  if (share < kNotableShare && worst < kNotableAssist && !was_limited) return suspect;
  suspect.headline = "Goroutines are stopping to mark for the collector";
  suspect.detail = fmt::format(
      "The program allocates faster than the background workers can mark, so whoever allocates has to help: for up to "
      "{} on each P in one cycle.{}",
      time_text(worst), was_limited ? " The collector has reached its cap of half the CPU." : "");
  suspect.advice = evidence.payers.empty() ? "Allocate less."
                                           : fmt::format("Allocate less in {}, which has paid the most.",
                                                         place_text(evidence.payers.front().site));
  if (const std::string setting = setting_advice(evidence); !setting.empty()) suspect.advice += " Or " + setting + '.';
  return suspect;
}

Suspect judge_pauses(const Evidence& evidence) {
  nanoseconds longest{};
  nanoseconds in_cycles{};
  for (const GcCycle& cycle : evidence.cycles) {
    longest = std::max({longest, cycle.first_pause, cycle.last_pause});
    in_cycles += cycle.first_pause + cycle.last_pause;
  }
  SlowPause worst;
  nanoseconds in_slow{};
  for (const SlowPause& pause : evidence.pauses) {
    if (pause.total > worst.total) worst = pause;
    in_slow += pause.total;
  }
  longest = std::max(longest, worst.total);
  // The two lists overlap, and each has pauses that the other lacks.
  Suspect suspect{"Pauses", time_text(longest), "the longest", share_of(std::max(in_cycles, in_slow), evidence.window)};
  if (longest < kNotablePause) return suspect;
  suspect.headline = fmt::format("A pause held every goroutine for {}", time_text(longest));
  if (worst.stopping * 2 < longest) {
    suspect.detail = "Little of that was spent waiting for goroutines to stop.";
    suspect.advice =
        "Look for goroutine profiles or leak checks at that time, GODEBUG's gcstoptheworld or gccheckmark, or a "
        "machine with no CPU to spare.";
    return suspect;
  }
  suspect.detail = fmt::format("It spent {} waiting for {} to stop.", time_text(worst.stopping),
                               worst.goroutine != 0 ? fmt::format("goroutine {}", worst.goroutine) : "one thread");
  suspect.advice = "A thread is late when the kernel gives it no CPU: lower GOMAXPROCS, or the machine's other load.";
  if (worst.goroutine != 0) {
    suspect.advice = fmt::format(
        "It stopped in {}. If the code before that blocks SIGURG or runs without preemption, add a weft::yield(). {}",
        place_text(worst.site), suspect.advice);
  }
  return suspect;
}

Suspect judge_throttling(const Evidence& evidence) {
  const double share = share_of(evidence.throttled, evidence.interval * evidence.procs);
  Suspect suspect{"Throttling", percent_text(share), "of the Ps' time", share};
  if (share < kNotableShare) return suspect;
  suspect.headline = "The container's CPU quota is stopping the process";
  suspect.detail = fmt::format("Its threads were held back for {} in the last {}.", time_text(evidence.throttled),
                               time_text(evidence.interval));
  suspect.advice = fmt::format("Raise the CPU limit, or set GOMAXPROCS, now {}, no higher than it.", evidence.procs);
  return suspect;
}

// It has no share, so it comes last: each of the others makes goroutines wait for a P too.
Suspect judge_scheduling(const Evidence& evidence) {
  const nanoseconds tail = evidence.latencies.quantile(0.99);
  Suspect suspect{"Scheduling", time_text(tail), "99th percentile wait"};
  if (tail < kNotableLatency) return suspect;
  suspect.headline = "Goroutines are waiting for a P";
  suspect.detail = fmt::format("One wake-up in a hundred waits {} or more to run. {} are runnable now, on {} Ps.",
                               time_text(tail), evidence.goroutines.runnable, evidence.procs);
  suspect.advice =
      "Find what keeps the Ps busy with /debug/pprof/profile, or raise GOMAXPROCS if the machine has CPUs to spare.";
  return suspect;
}

}  // namespace

std::vector<Suspect> judge(const Evidence& evidence) {
  std::vector<Suspect> suspects{judge_assists(evidence), judge_pauses(evidence), judge_throttling(evidence),
                                judge_scheduling(evidence)};
  const auto weight = [](const Suspect& suspect) { return suspect.headline.empty() ? -1 : suspect.share; };
  std::stable_sort(suspects.begin(), suspects.end(),
                   [&](const Suspect& a, const Suspect& b) { return weight(a) > weight(b); });
  return suspects;
}

}  // namespace weft::diag
