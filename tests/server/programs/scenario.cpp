// Programs that need a process of their own: `scenario NAME`.
#include <fmt/format.h>

#include <atomic>
#include <csignal>
#include <list>

#include "tests/server/support.hpp"
#include "tests/support/scenario.hpp"

namespace {

using namespace weft::test;

std::atomic<bool> is_spinning{false};
std::atomic<bool> is_done{false};

[[gnu::noinline]] void spin() {
  is_spinning = true;
  while (!is_done) {
  }
}

void start_spinning() {
  weft::go([] { spin(); });
  wait_until([] { return is_spinning.load(); });
}

// With one P and no preemption, nothing else can run until the spinner is let go.
void busy() {
  const weft::DebugServer server("0");
  plant_leaks(1);
  start_spinning();
  const double checks = weft::metric("/leaks/checks:checks");
  std::list<Client> askers;
  for (int i = 0; i < 8; ++i) askers.emplace_back(server).ask("/debug/pprof/goroutineleak?debug=1");
  for (const char* path :
       {"/metrics", "/debug/weft", "/debug/weft/data", "/debug/pprof/heap", "/debug/pprof/profile?seconds=0.5"}) {
    fmt::print("{} ", get(server, path).status);
  }
  is_done = true;
  int named = 0;
  for (const Client& asker : askers) named += asker.reply().body.find("forgotten_sender") != std::string::npos ? 1 : 0;
  fmt::print("\n{} answers from {} checks\n", named, weft::metric("/leaks/checks:checks") - checks);
}

// Goroutine numbers come in batches, so the debugger is told them.
void debugged() {
  static std::atomic<std::uint64_t> sender{0};
  static std::atomic<std::uint64_t> spinner{0};
  weft::go([] {
    sender = weft::goroutine_id();
    forgotten_sender();
  });
  wait_until([] { return weft::metric("/sched/goroutines/waiting:goroutines") == 1; });
  weft::go([] {
    spinner = weft::goroutine_id();
    spin();
  });
  wait_until([] { return is_spinning.load(); });
  fmt::print("goroutine {} bt\necho ====\\n\ngoroutine {} bt\n", +sender, +spinner);
  std::fflush(stdout);
  std::raise(SIGTRAP);
}

void start() {
  weft::run([] { std::puts("ran"); });
}

}  // namespace

int main(int argc, char** argv) {
  return run_scenario(argc, argv, {{"busy", busy}, {"debugged", debugged}, {"start", start}});
}
