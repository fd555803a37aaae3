// Checks that nobody calls: in the background, and at exit.
#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <stdexcept>
#include <weft/gc/collector.hpp>
#include <weft/rt/scheduler.hpp>

#include "base/metadata.hpp"
#include "base/settings.hpp"
#include "gc/cycle/pacing.hpp"
#include "gc/cycle/state.hpp"
#include "leakcheck/detector.hpp"
#include "leakcheck/settle.hpp"
#include "rt/goroutine/quarantine.hpp"
#include "rt/goroutine/spawn.hpp"
#include "rt/process/exit.hpp"
#include "rt/start.hpp"
#include "rt/time/timers.hpp"

namespace weft::leakcheck {

using base::Nanos;

struct Watch {
  static constexpr Nanos kRestPerCheck = 100;  // times its own length

  // The collector would start a cycle soon anyway.
  static bool is_cycle_near() {
    const GcStats stats = gc_stats();
    const std::size_t trigger = gc::pacing::plan.trigger;
    return stats.heap_bytes >= trigger - (trigger - std::min(trigger, stats.live_bytes)) / 4;
  }

  // A leak cycle collects garbage like any other. So if the collector is busy, a check that is due waits, for half an
  // interval at most, to take the place of its next cycle. False if the watch is over.
  bool await_turn(Nanos due) {
    constexpr int kLooks = 32;
    const std::uint32_t cycles = gc::state.cycles_done;
    if (stopping.wait(due)) return false;
    for (int look = 0; look < kLooks && gc::state.cycles_done != cycles && !is_cycle_near(); ++look) {
      if (stopping.wait(rt::deadline_after(base::now(), interval / (2 * kLooks)))) return false;
    }
    return true;
  }

  void run() {
    // The first check reads symbols, and any one may be held up, so the lesser of the last two costs counts.
    Nanos last_cost = 0;
    for (Nanos rest = 0;
         await_turn(rt::deadline_after(base::now(), std::max(interval, std::chrono::nanoseconds(rest))));) {
      const Nanos start = base::now();
      const LeakReport report = find_leaks(options);
      const Nanos cost = base::now() - start;
      rest = kRestPerCheck * std::min(cost, std::exchange(last_cost, cost));
      if (on_report) on_report(report);
    }
    stopped.set();
  }

  void start() {
    // Not a detector's size of stack, since users' code runs on it.
    rt::spawn_system([](void* watch) { static_cast<Watch*>(watch)->run(); }, this, {base::settings().stack_size});
  }

  std::chrono::nanoseconds interval{};
  std::function<void(const LeakReport&)> on_report;
  LeakOptions options;
  Flag stopping{};
  Flag stopped{};
};

namespace {

constexpr int kLeakStatus = 23;  // as LeakSanitizer's

void print_if_grown(const LeakReport& report) {
  const auto has_grown = [](const LeakFinding& finding) { return finding.growth > 0; };
  if (std::any_of(report.findings.begin(), report.findings.end(), has_grown)) std::cerr << report;
}

// glibc lets a handler change the status this way, and goes on with the other handlers, so no output is lost.
void fail_exit(int status, void* /*unused*/) {
  if (status == 0) std::exit(kLeakStatus);
}

void check_at_exit() {
  const bool suspects_fail = base::settings().debug.leakexit > 1;
  const LeakOptions options{.patience = std::chrono::milliseconds(suspects_fail ? 1000 : 100)};
  const std::uint64_t caller = goroutine_id();
  LeakReport report;
  detail::scrub_stack();
  run_detector([&](base::Range stack) {
    report = settle({options, Query::Suspects::kSurvivors, nullptr, stack, caller});
  });
  if (report.leaked == 0 && (report.suspects == 0 || !suspects_fail)) return;
  std::cerr << report;
  on_exit(fail_exit, nullptr);
}

}  // namespace
}  // namespace weft::leakcheck

namespace weft {

struct LeakWatcher::State : leakcheck::Watch {};

LeakWatcher::LeakWatcher(std::chrono::nanoseconds interval, std::function<void(const LeakReport&)> on_report,
                         LeakOptions options)
    : state_(new State{{interval, std::move(on_report), std::move(options)}}) {
  if (interval.count() <= 0) throw std::invalid_argument("weft::LeakWatcher: the interval must be positive");
  rt::ensure_started();
  state_->start();
}

LeakWatcher::~LeakWatcher() {
  state_->stopping.set();
  state_->stopped.wait();
}

void rt::start_leak_checks() {
  const base::Settings::Debug& debug = base::settings().debug;
  if (debug.leakexit != 0) {
    last_quarantined_id = UINT64_MAX;
    before_exit(leakcheck::check_at_exit);
  }
  if (debug.leakwatch != 0) {
    static base::Immortal<leakcheck::Watch> watch;
    watch->interval = std::chrono::seconds(debug.leakwatch);
    watch->on_report = leakcheck::print_if_grown;
    watch->start();
  }
}

}  // namespace weft
