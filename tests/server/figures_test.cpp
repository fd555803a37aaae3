// Metrics, the history of cycles and pauses, and the verdict drawn from them.
#include <csignal>
#include <sstream>

#include "diag/page/verdict.hpp"
#include "diag/profile.hpp"
#include "tests/server/support.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/process.hpp"
#include "tests/support/project.hpp"
#include "tests/support/tools.hpp"

namespace planted {

[[gnu::noinline]] void deaf_loop(const std::atomic<bool>& may_hear, std::atomic<bool>& is_deaf) {
  sigset_t urgent;
  sigemptyset(&urgent);
  sigaddset(&urgent, SIGURG);
  pthread_sigmask(SIG_BLOCK, &urgent, nullptr);
  is_deaf = true;
  while (!may_hear) {
  }
  pthread_sigmask(SIG_UNBLOCK, &urgent, nullptr);
  is_deaf = false;
}

}  // namespace planted

namespace weft::test {

using namespace std::chrono_literals;
using Catch::Matchers::ContainsSubstring;

TEST_CASE("every metric can be read, and counters never fall") {
  std::map<std::string_view, double> before;
  for (int round = 0; round < 3; ++round) {
    for (const MetricInfo& info : metrics()) {
      INFO(info.name);
      const double value =
          info.is_histogram ? static_cast<double>(metric_histogram(info.name).count()) : metric(info.name);
      CHECK(value >= (info.is_cumulative ? before[info.name] : 0));
      before[info.name] = value;
    }
    run([] { make_array<char>(1 << 20); });
    collect();
  }
  CHECK(metric_histogram("/sched/pauses/stopping/gc:seconds").count() >= 6);
  CHECK(metric("/gc/heap/allocs:bytes") >= 3 << 20);
}

TEST_CASE("the bytes allocated do not fall when a cycle takes back unused room") {
  collect();
  run([] {
    for (std::size_t size = 8; size < 1000; size += 8) make_array<char>(size);
    const double before = metric("/gc/heap/allocs:bytes");
    collect();
    CHECK(metric("/gc/heap/allocs:bytes") >= before);
  });
}

TEST_CASE("objects are counted as they are made and swept") {
  constexpr std::size_t kMade = 50'000;
  const std::size_t keep_every = GENERATE(1, 3, 10'000);  // for spans that stay full, thin out and empty
  const auto count = [](const std::string& what) {
    collect();
    collect();  // It begins by finishing the sweep.
    return metric("/gc/heap/" + what + ":objects");
  };
  const Array<Ptr<void>> kept = make_array<Ptr<void>>(kMade);
  const double allocs = count("allocs");
  const double objects = count("objects");
  run([&] {
    for (std::size_t i = 0; i < kMade; ++i) {
      const Ptr<void> object = i % 1000 == 1 ? Ptr<void>(make<std::array<char, 40'000>>()) : make<std::size_t>();
      if (i % keep_every == 0) kept[i] = object;
    }
  });
  constexpr double kRuntimes = 40;  // The runtime has a few objects of its own, and a stale word may keep a few.
  CHECK_THAT(count("allocs") - allocs, Catch::Matchers::WithinAbs(kMade, kRuntimes));
  CHECK_THAT(count("objects") - objects, Catch::Matchers::WithinAbs(double{kMade} / keep_every, kRuntimes));
}

TEST_CASE("an unknown metric's error suggests near ones") {
  const std::string typed = GENERATE("/gc/heap/gaol:bytes", "/gc/heap/goal", " /GC/Heap/Goal:bytes\n", "heap/goal");
  CHECK_THROWS_WITH(metric(typed), ContainsSubstring("are:\n  /gc/heap/goal:bytes"));
  CHECK_THROWS_WITH(metric("/sched/latencies:seconds"), ContainsSubstring("use weft::metric_histogram"));
  CHECK_THROWS_AS(metric_histogram(std::string(1 << 20, 'x')), std::invalid_argument);
}

TEST_CASE("goroutines are counted by state") {
  const auto count = [](const std::string& state) { return metric("/sched/goroutines/" + state + ":goroutines"); };
  const double waiting = count("waiting");
  const Chan<int> gate;
  std::atomic<bool> is_done = false;
  WaitGroup group;
  for (int i = 0; i < 5; ++i) group.go([gate] { (void)gate.recv(); });
  for (int i = 0; i < 2; ++i) group.go([&] { blocking([&] { wait_until([&] { return is_done.load(); }); }); });
  wait_until([&] { return count("waiting") == waiting + 5 && count("not-in-go") == 2; });
  CHECK(count("running") + count("runnable") == 0);
  CHECK(run([&] { return count("running"); }) == 1);
  is_done = true;
  gate.close();
  group.wait();
}

TEST_CASE("each cycle records why it ran and what it scanned") {
  constexpr std::size_t kBytes = 8 << 20;
  const Array<Ptr<int>> pointers = make_array<Ptr<int>>(kBytes / sizeof(void*));
  collect();
  collect();
  const GcCycle cycle = recent_cycles().back();
  CHECK(cycle.number == gc_stats().cycles);
  CHECK(cycle.trigger == "forced");
  CHECK(cycle.actual_work == Catch::Approx(kBytes).epsilon(0.2));
  CHECK(cycle.predicted_work == Catch::Approx(kBytes).epsilon(0.2));
  CHECK(cycle.first_pause > 0ns);
  (void)find_leaks();
  CHECK(recent_cycles().back().trigger == "leak check");

  const auto next_trigger = [] {
    collect();
    for (const std::uint64_t cycles = gc_stats().cycles; gc_stats().cycles == cycles;)
      run([] { make_array<char>(1 << 16); });
    collect();
    const std::vector<GcCycle> cycles = recent_cycles();
    return cycles[cycles.size() - 2].trigger;
  };
  CHECK(next_trigger() == "heap");
  set_memory_limit(kBytes * 5 / 4);
  CHECK(next_trigger() == "memory limit");
  set_memory_limit(SIZE_MAX);
}

TEST_CASE("a slow pause names the goroutine that was last to stop") {
  LEAVE_OUT_IF(has_tsan(), "the tool's pthread_sigmask is linked into the program, and passes for its code");
  std::atomic<bool> may_hear = false;
  std::atomic<bool> is_deaf = false;
  std::atomic<std::uint64_t> id = 0;
  WaitGroup group;
  group.go([&] {
    id = goroutine_id();
    planted::deaf_loop(may_hear, is_deaf);
  });
  wait_until([&] { return is_deaf.load(); });
  const auto start = std::chrono::steady_clock::now();
  std::jthread collector([] { collect(); });
  wait_until([&] {
    const std::vector<SlowPause> pauses = slow_pauses();
    return !pauses.empty() && pauses.back().start > start && pauses.back().gave_up;
  });
  may_hear = true;
  group.wait();
  collector.join();
  const std::vector<SlowPause> pauses = slow_pauses();
  const auto blamed =
      std::find_if(pauses.begin(), pauses.end(), [&](const SlowPause& pause) { return pause.goroutine == id; });
  REQUIRE(blamed != pauses.end());
  CHECK(blamed->site.function == "planted::deaf_loop");
  CHECK(blamed->stopping >= 250us);
}

TEST_CASE("the verdict names the worst cause, and the line or setting to change") {
  diag::Evidence evidence{.procs = 2, .window = 10s, .interval = 10s};
  evidence.gc.live_bytes = 100 << 20;
  evidence.gc.goal_bytes = 200 << 20;
  GcCycle& cycle = evidence.cycles.emplace_back();
  cycle.procs = 2;
  const auto verdict = [&] { return diag::judge(evidence).front(); };
  CHECK(verdict().headline.empty());

  evidence.latencies.record(20ms);
  CHECK(verdict().name == "Scheduling");

  evidence.pauses.push_back({{}, 29ms, 30ms, false, 7, {"spin", "/src/a.cpp", 3}, {}});
  CHECK_THAT(verdict().advice, ContainsSubstring("spin (a.cpp:3)"));

  cycle.assist_time = 2s;
  evidence.payers.push_back({{"render", "/src/b.cpp", 9}, {}});
  CHECK(verdict().figure == "10%");
  CHECK_THAT(verdict().advice,
             ContainsSubstring("render (b.cpp:9)") && ContainsSubstring("GOGC=200") && ContainsSubstring("300 MiB"));
  evidence.gc_percent = -1;
  CHECK_THAT(verdict().advice, !ContainsSubstring("GOMEMLIMIT") && !ContainsSubstring("GOGC"));
  evidence.gc_percent = 100;
  evidence.memory_limit = 120 << 20;
  cycle.trigger = "memory limit";
  CHECK_THAT(verdict().advice, ContainsSubstring("GOMEMLIMIT") && !ContainsSubstring("GOGC"));

  evidence.throttled = 5s;
  CHECK(verdict().name == "Throttling");
  CHECK(verdict().figure == "25%");
}

TEST_CASE("a profile's delta has only what changed") {
  diag::Profile before = diag::count_profile("things");
  before.samples = {{{1}, {5}}, {{2}, {5}}, {{3}, {5}}};
  diag::Profile after = before;
  after.time += 2s;
  after.samples = {{{1}, {5}}, {{2}, {4}}, {{2}, {3}}, {{2}, {9}, {{"key", "value"}}}};
  const diag::Profile delta = diag::difference(after, before);
  std::vector<std::int64_t> values;
  for (const diag::Sample& sample : delta.samples) values.push_back(sample.values[0]);
  CHECK_THAT(values, Catch::Matchers::UnorderedEquals(std::vector<std::int64_t>{2, 9, -5}));
  CHECK(delta.duration == 2s);
}

TEST_CASE("the example's fix ends its cycles") {
  const ProcessResult result = run_command(project().build_dir / "examples/slow_requests", {.args = {"--fixed", "1"}});
  INFO(result);
  std::string word;
  int cycles = -1;
  std::istringstream(result.out) >> word >> word >> cycles >> word;
  CHECK(result.ok());
  REQUIRE(word == "cycles");
  CHECK(cycles <= 2);  // The catalogue's own may be ending.
}

}  // namespace weft::test
