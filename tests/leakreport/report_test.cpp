// What a report says, and the ways to get one.
#include <nlohmann/json.hpp>
#include <sstream>
#include <thread>

#include "tests/diag/go_pprof.hpp"
#include "tests/leakcheck/shapes.hpp"
#include "tests/support/process.hpp"
#include "tests/support/procs.hpp"
#include "tests/support/shown.hpp"

namespace weft::test {

using namespace std::chrono_literals;
using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::EndsWith;
using Catch::Matchers::StartsWith;

struct Registry {
  Ptr<Registry> next;
  Sender<int> events;
};

Sender<int> global_jobs;
Ptr<Registry> global_registry;

namespace {

std::string written(const LeakReport& report, LeakFormat format) {
  std::ostringstream out;
  write_leaks(report, out, format);
  return out.str();
}

// A manager waits for two workers, who wait to tell it their results.
void stuck_team() {
  go([] {
    const Chan<int> results;
    WaitGroup team;
    for (int i = 0; i < 2; ++i) team.go([results] { results.send(1); });
    team.wait();
  });
}

[[gnu::noinline]] void hold_until_closed(const Sender<int>& held, const Chan<int>& release) {
  const Sender<int> copy = held;  // NOLINT(performance-unnecessary-copy-initialization): this is the one that is found
  release.recv();
}

[[gnu::noinline]] void background_loop(const Chan<int>& stop) {
  while (select(on_recv(stop), on_recv(after(1ms))) != 0) {
  }
}

[[gnu::noinline]] void start_background_loop(const Chan<int>& stop) {
  go([stop] { background_loop(stop); });
}

// Each way has a frame of its own: in the slots of the others, stale words would pass for pointers.
[[gnu::noinline]] void leak_alone(int way) {
  static constexpr std::array<void (*)(), 5> kWays{[] { Chan<int>().recv(); }, [] { Chan<int>().send(1); },
                                                   [] { select(on_recv(Chan<int>()), on_recv(Chan<int>())); },
                                                   [] { select(); },
                                                   [] {
                                                     WaitGroup group;
                                                     group.add(1);
                                                     group.wait();
                                                   }};
  kWays.at(way)();
  detail::keep_frame();
}

// Its frame covers the place where its goroutine was parked before.
[[gnu::noinline]] void leak_deep_down() {
  std::array<volatile char, 4096> room{};
  Chan<int>().recv();
  room[0] = 1;
}

const LeakFinding* find_labelled(const LeakReport& report, std::string_view value) {
  for (const LeakFinding& finding : report.findings) {
    if (!finding.labels.empty() && finding.labels[0].second == value) return &finding;
  }
  return nullptr;
}

ProcessResult scenario(std::vector<std::string> args, const std::string& debug = "") {
  return shown(run_program("scenario", {.args = std::move(args), .env = {"GODEBUG=" + debug}}));
}

}  // namespace

TEST_CASE("a finding says where its goroutines block, where they started and where their channel was made") {
  const LeakReport report = require_leaks(4, five_senders);
  REQUIRE(report.findings.size() == 1);
  const LeakFinding& finding = report.findings[0];
  CHECK(finding.count == 4);
  CHECK(finding.goroutines.size() == 4);
  CHECK(finding.wait_reason == "chan send");
  CHECK_THAT(finding.blocked_at.file, EndsWith("shapes.hpp"));
  CHECK(finding.blocked_at.line == kSendLine);
  CHECK(finding.started_at.line == kSendLine);
  CHECK(finding.channel_made_at.value_or(Frame()).line == kSendLine - 1);
  std::ostringstream text;
  text << report;
  CHECK_THAT(text.str(), ContainsSubstring("LEAKED 4 goroutines [chan send]"));
  CHECK_THAT(text.str(), ContainsSubstring("shapes.hpp:" + std::to_string(kSendLine)));
}

TEST_CASE("a leak is charged for what only leaks keep alive, in every report") {
  const auto shared = make_array<char>(4 << 20);
  const LeakCheck check;
  run([&] { go([shared, own = make<Array<char>>(make_array<char>(1 << 20))] { Chan<int>().recv(); }); });
  for (int round = 0; round < 2; ++round) {
    const LeakReport report = check.report(kPatient);
    REQUIRE(report.leaked == 1);
    CHECK(report.findings[0].retained_bytes > 1 << 20);
    CHECK(report.findings[0].retained_bytes < 2 << 20);
  }
}

TEST_CASE("root causes come first, with those that are stuck behind them beneath") {
  LEAVE_OUT_IF(has_tsan(), << kToolKeepsAddress);
  const LeakReport report = require_leaks(3, stuck_team);
  REQUIRE(report.findings.size() == 2);
  CHECK(report.findings[0].wait_reason == "chan send");
  CHECK(report.findings[0].depth == 0);
  CHECK(report.findings[1].depth == 1);
  CHECK(report.findings[1].waits_for == 0);
  CHECK(report.findings[0].waits_for == 1);
  CHECK_THAT(written(report, LeakFormat::kGraphviz), ContainsSubstring("g1 -> g0"));
  CHECK_THAT(written(report, LeakFormat::kText), ContainsSubstring("\n    stuck behind it: LEAKED 1 goroutine"));
}

TEST_CASE("a leak is not blamed for one that it only happened to wake") {
  set_max_procs(1);
  const int way = GENERATE(range(0, 5));
  LEAVE_OUT_IF(way == 4 && has_tsan(), << kToolKeepsAddress);
  const bool sends = GENERATE(false, true);
  const bool is_first = GENERATE(false, true);
  const LeakReport report = require_leaks(2, [&] {
    const Chan<int> turn;
    const auto meet = [turn](bool sends) { sends ? turn.send(1) : static_cast<void>(turn.recv()); };
    for (const bool goes_deep : {is_first, !is_first}) {
      go([=] {
        meet(sends == goes_deep);
        goes_deep ? leak_deep_down() : leak_alone(way);
      });
    }
  });
  CAPTURE(way, sends, is_first);
  for (const LeakFinding& finding : report.findings) CHECK_FALSE(finding.waits_for);
}

TEST_CASE("check_leaks gives up on a body that stays a suspect, which then never runs again") {
  const Chan<int> late;
  std::atomic<bool> has_gone_on = false;
  const LeakOptions hasty{.suspect_after = 50ms, .patience = 1ms};
  const LeakReport report = check_leaks(
      [&] {
        late.recv();
        has_gone_on = true;
      },
      hasty);
  CHECK(report.leaked == 0);
  CHECK(report.suspects == 1);
  CHECK_FALSE(late.try_send(1));
  late.close();

  // One that waits for a child that is getting on, or for a deadline, is given all the time that it takes.
  const auto slow = [] {
    run([] { sleep(200ms); });
    after(200ms).recv();
  };
  CHECK(check_leaks(slow, {.suspect_after = 50ms, .patience = 10s}).empty());
  CHECK_FALSE(has_gone_on);
}

TEST_CASE("check_leaks gives up on a body whose pull iterator has stalled") {
  const Chan<int> late;
  const auto inner = [&](const Yield<int>& yield) { yield(late.recv().value_or(0)); };
  const auto outer = [&](const Yield<int>& yield) { yield(pull<int>(inner).next().value_or(0)); };
  const LeakReport report = check_leaks([&] { pull<int>(outer).next(); }, {.suspect_after = 20ms, .patience = 1ms});
  CHECK(report.suspects == 3);
  CHECK_FALSE(late.try_send(1));
}

TEST_CASE("an ignored goroutine does not keep check_leaks waiting for a stalled body") {
  const Chan<int> stop;
  const auto body = [&] {
    start_background_loop(stop);
    stop.recv();
  };
  CHECK(check_leaks(body, {.suspect_after = 20ms, .patience = 1ms, .ignore = {"background_loop"}}).suspects == 1);
  stop.close();
}

TEST_CASE("a body that never finishes is reported even if it matches what is to be ignored") {
  CHECK(check_leaks([] { leak_alone(0); }, {.patience = 10s, .ignore = {"leak_alone"}}).leaked == 1);
}

TEST_CASE("users' text stays text in every format") {
  const std::string value = "a\"b\\\n\x1b[2J&lt;\xff";
  const LeakReport report = require_leaks(4, [&] { with_labels({{"user", value}}, five_senders); });
  CHECK(report.findings[0].labels[0].second == value);
  CHECK_THAT(written(report, LeakFormat::kText), ContainsSubstring(R"(user="a\"b\\\x0a\x1b[2J&lt;\xff")"));
  CHECK_THAT(written(report, LeakFormat::kColourText), ContainsSubstring("\x1b[31m") && !ContainsSubstring("\x1b[2J"));
  CHECK_THAT(written(report, LeakFormat::kGraphviz), ContainsSubstring(R"(user=a\"b\\\\x0a\\x1b[2J&amp;lt;\\xff\l)"));
  const auto json = nlohmann::json::parse(written(report, LeakFormat::kJson));
  CHECK(json["leaked"] == 4);
  CHECK(json["findings"][0]["blocked_at"]["line"] == kSendLine);
  CHECK(json["findings"][0]["labels"]["user"] == "a\"b\\\n\x1b[2J&lt;\uFFFD");
}

TEST_CASE("a suspect comes with what keeps its channel alive") {
  const auto kept_by = [](std::size_t blocked, FunctionRef<void(const Chan<int>&)> keep) {
    const LeakReport report = check_once_blocked(blocked, [&] {
      const Chan<int> channel;
      keep(channel);
      with_labels({{"role", "waiter"}}, [&] { go([end = Receiver<int>(channel)] { end.recv(); }); });
    });
    const LeakFinding* finding = find_labelled(report, "waiter");
    REQUIRE(finding != nullptr);
    CHECK(report.leaked == 0);
    return finding->kept_by;
  };
  CHECK(kept_by(1, [](const Chan<int>& channel) { global_jobs = channel; }) == "the global weft::test::global_jobs");
  global_jobs.close();

  CHECK(kept_by(1, [](const Chan<int>& channel) {
          global_registry = make<Registry>(make<Registry>(nullptr, channel));
        }) == "the global weft::test::global_registry, through managed objects");
  global_registry->next->events.close();

  std::shared_ptr<Sender<int>> shared;
  CHECK_THAT(kept_by(1, [&](const Chan<int>& channel) { shared = std::make_shared<Sender<int>>(channel); }),
             ContainsSubstring("shared_ptr"));
  shared->close();

  const Chan<int> release;
  const auto hold = [&](const Chan<int>& channel) {
    go([&release, held = Sender<int>(channel)] {
      hold_until_closed(held, release);
      held.close();
    });
  };
  CHECK_THAT(kept_by(2, hold), StartsWith("goroutine ") && ContainsSubstring("hold_until_closed"));
  release.close();
}

TEST_CASE("find_leaks names those that are blocked for long, and their growth") {
  const Chan<int> jobs;
  const auto add_workers = [&](int count) {
    check_once_blocked(count, [&] {
      with_labels({{"role", "idle"}}, [&] {
        for (int i = 0; i < count; ++i) go([jobs] { jobs.recv(); });
      });
    });
  };
  std::ptrdiff_t total = 0;
  for (const int count : {2, 3, 0}) {
    add_workers(count);
    total += count;
    const LeakReport report = find_leaks({.suspect_after = 0s});
    const LeakFinding* finding = find_labelled(report, "idle");
    REQUIRE(finding != nullptr);
    CHECK(finding->cause == LeakCause::kReachable);
    CHECK(std::ssize(finding->goroutines) == total);
    CHECK(finding->growth == count);
  }
  CHECK(find_labelled(find_leaks({.suspect_after = 1h}), "idle") == nullptr);
  jobs.close();
}

TEST_CASE("loops around a timer become suspects, though they are never blocked for long") {
  const Chan<int> stop;
  const LeakCheck check;
  with_labels({{"role", "loop"}}, [&] {
    for (int i = 0; i < 3; ++i) go([stop] { background_loop(stop); });
  });
  CHECK(check.report({.patience = 5ms}).suspects == 3);
  CHECK(check.report({.patience = 1h, .ignore = {"{lambda"}}).empty());
  while (find_labelled(find_leaks({.suspect_after = 200ms}), "loop") == nullptr) sleep(20ms);
  stop.close();
  CHECK(check.report(kPatient).empty());
}

TEST_CASE("checks that run side by side each see only their own goroutines") {
  AT_SEVERAL_PROCS();
  std::array<LeakReport, 4> reports;
  {
    std::vector<std::jthread> threads;
    for (std::size_t i = 0; i < reports.size(); ++i) {
      const auto body = [i] {
        for (std::size_t j = 0; j < i; ++j) go([] { Chan<int>().recv(); });
        go([] { sleep(5ms); });
      };
      threads.emplace_back([&report = reports[i], body] { report = check_leaks(body, kPatient); });
    }
  }
  for (std::size_t i = 0; i < reports.size(); ++i) {
    INFO(reports[i]);
    CHECK(reports[i].leaked == i);
    CHECK(reports[i].suspects == 0);
  }
}

TEST_CASE("check_leaks works from goroutines and bubbles, nests, and rethrows") {
  LeakReport inner;
  require_leaks(0, [&] { inner = check_leaks(five_senders, kPatient); });
  CHECK(inner.leaked == 4);
  synctest::run([&] { inner = check_leaks([] { sleep(1h); }); });
  CHECK(inner.empty());
  CHECK_THROWS_AS(check_leaks([] { throw std::range_error("from the body"); }), std::range_error);
}

TEST_CASE("a watcher reports in the background") {
  require_leaks(4, five_senders);
  const Chan<std::size_t> counts(1);
  const LeakWatcher watcher(1ms,
                            [&](const LeakReport& report) { select(on_send(counts, report.leaked), otherwise()); });
  const std::size_t leaked = counts.recv().value_or(0);
  CHECK(leaked >= 4);
  CHECK(metric("/leaks/leaked:goroutines") >= static_cast<double>(leaked));
  CHECK_THROWS_AS(LeakWatcher(0s), std::invalid_argument);
}

TEST_CASE("write_profile writes Go's forms") {
  CHECK_THAT(scenario({"profile", "goroutineleak", "1"}).out, StartsWith("goroutineleak profile: total 3\n3 @ 0x") &&
                                                                  ContainsSubstring(R"(# labels: {"tenant":"a"})") &&
                                                                  ContainsSubstring("scenario.cpp:"));
  CHECK_THAT(scenario({"profile", "goroutineleak", "2"}).out,
             ContainsSubstring("[chan send (leaked)]:\n") && ContainsSubstring("created by "));
  CHECK_THAT(scenario({"profile", "goroutine", "1"}).out, StartsWith("goroutine profile: total 4\n3 @ 0x"));
  std::ostringstream out;
  CHECK_THROWS_WITH(write_profile("leaks", out), ContainsSubstring("goroutineleak"));
  out.setstate(std::ios::badbit);
  CHECK_THROWS_AS(write_profile("goroutineleak", out), std::ios_base::failure);

  if (!have_go()) return;
  const std::string profile = scenario({"profile", "goroutineleak", "0"}).out;
  CHECK_THAT(go_pprof(profile, {"-top"}).out,
             ContainsSubstring("Type: goroutineleak") && ContainsSubstring("of 3 total"));
  CHECK_THAT(go_pprof(profile, {"-top", "-sample_index=retained"}).out, ContainsSubstring("kB total"));
}

TEST_CASE("a main goroutine in an empty select is no leak") {
  const ProcessResult result = scenario({"parked-main"});
  INFO(result);
  CHECK_THAT(result.out, StartsWith("weft: 1 leaked goroutine, 0 suspects") && !ContainsSubstring("no cases"));
}

TEST_CASE("nothing is proven while a thread will not stop") {
  const ProcessResult result = scenario({"deaf-thread", GENERATE(as<std::string>(), "running", "asleep")});
  INFO(result);
  CHECK(result.ok());
  CHECK_THAT(result.out,
             StartsWith("weft: 0 leaked goroutines, 1 suspect") && ContainsSubstring("could not be searched"));
}

TEST_CASE("GODEBUG checks at exit, and in the background") {
  const ProcessResult leaky = scenario({"exit", "2", "0"}, "leakexit=1");
  INFO(leaky);
  CHECK(leaky.exit_code == 23);
  CHECK(leaky.out == "buffered");
  CHECK_THAT(leaky.err, ContainsSubstring("LEAKED 2 goroutines"));
  CHECK(scenario({"exit", "2", "5"}, "leakexit=1").exit_code == 5);
  CHECK(scenario({"exit", "2", "0"}).exit_code == 0);
  CHECK(scenario({"exit", "0", "0"}, "leakexit=1").exit_code == 0);
  CHECK(scenario({"exit", "0", "0"}, "leakexit=2").exit_code == 23);
  CHECK_THAT(scenario({"watch"}, "leakwatch=1").err, ContainsSubstring("LEAKED 2 goroutines"));
}

}  // namespace weft::test
