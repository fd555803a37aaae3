#include <csignal>
#include <string>
#include <vector>

#include "tests/support/catch.hpp"
#include "tests/support/files.hpp"
#include "tests/support/process.hpp"
#include "tests/support/project.hpp"
#include "tests/support/tools.hpp"

namespace weft::test {
namespace {

using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::Matches;
using Environment = std::vector<std::string>;

// With no core dump, and none of the caller's settings.
ProcessResult run_scenario(const std::string& program, const std::string& name, Environment env) {
  env.insert(env.begin(), {"GOMAXPROCS=2", "GOTRACEBACK", "GODEBUG", "WEFT_STACK_SIZE"});
  ProcessResult result =
      run_command("sh", {.args = {"-c", R"(ulimit -c 0; exec "$0" "$1")", program_path(program), name}, .env = env});
  UNSCOPED_INFO(name << ": " << result);
  return result;
}

ProcessResult end_by(const std::string& name, const Environment& env = {}) { return run_scenario("ending", name, env); }

ProcessResult schedule(const std::string& name, const Environment& env = {}) {
  return run_scenario("scheduling", name, env);
}

// The part of a report that is about the goroutine that failed, which has printed its id.
std::string culprit_of(const ProcessResult& result) {
  const std::size_t start = result.err.find("\ngoroutine " + std::to_string(std::stoul(result.out)) + " [");
  REQUIRE(start != std::string::npos);
  return result.err.substr(start, result.err.find("\n\n", start) - start);
}

bool shows_others(const ProcessResult& result) {
  return result.err.find("[chan receive]:\n") != std::string::npos &&
         result.err.find("\nwait_for_ever(...)") != std::string::npos &&
         result.err.find("\nspin_for_ever(...)") != std::string::npos;
}

std::string line_with(const std::string& text, const std::string& part) {
  const std::size_t found = text.find(part);
  REQUIRE(found != std::string::npos);
  const std::size_t start = text.rfind('\n', found) + 1;
  return text.substr(start, text.find('\n', found) - start);
}

TEST_CASE("a failing goroutine is reported with its stack and its creator") {
  const auto [name, message, frame, is_all] = GENERATE(table<std::string, std::string, std::string, bool>({
      {"null", "fatal error: invalid memory address or null pointer dereference\n[signal SIGSEGV", "write_nowhere(",
       false},
      {"null call", "fatal error: invalid memory address", "ending.cpp:", false},
      {"null in blocking", "fatal error: invalid memory address", "write_nowhere(", false},
      {"abort", "fatal error: abort\n[signal SIGABRT", "abort(", false},
      {"throw", "panic: std::runtime_error: out of\\x0acheese\n", "throw_error(", false},
      {"throw int", "panic: int\n", "ending.cpp:", false},
      {"fatal", "fatal error: no luck\n", "ending.cpp:", true},
      {"quit", "SIGQUIT: quit\n", "ending.cpp:", true},
  }));
  const ProcessResult result = end_by(name);
  INFO(result);
  CHECK(result.exit_code == 2);
  CHECK(result.err.starts_with(message));
  const std::string culprit = culprit_of(result);
  CHECK(culprit.find(frame) < culprit.find("\ncreated by "));
  CHECK_THAT(culprit, ContainsSubstring("\ncreated by launch in goroutine 1\n"));
  CHECK(shows_others(result) == is_all);
  CHECK_THAT(result.err, !ContainsSubstring("overflow"));
}

TEST_CASE("GOTRACEBACK chooses how much is reported") {
  CHECK_THAT(end_by("throw", {"GOTRACEBACK=none"}).err,
             ContainsSubstring("panic: ") && !ContainsSubstring("goroutine"));

  const ProcessResult all = end_by("throw", {"GOTRACEBACK=all", "GOMAXPROCS=1"});
  CHECK(shows_others(all));
  CHECK_THAT(all.err, !ContainsSubstring("goroutine_main"));

  const ProcessResult crash = end_by("null", {"GOTRACEBACK=crash"});
  CHECK(crash.signal == SIGABRT);
  CHECK_THAT(crash.err, ContainsSubstring("goroutine_main"));
}

TEST_CASE("a stack overflow names the goroutine and the setting") {
  const std::string name = GENERATE("overflow", "overflow by a huge frame", "overflow in the runtime");
  const std::string guards = GENERATE("GODEBUG=mprotectguards=0", "GODEBUG=mprotectguards=1");
  const ProcessResult result = end_by(name, {guards, "WEFT_STACK_SIZE=32KiB", "GOMAXPROCS=3"});
  INFO(result);
  CHECK(result.exit_code == 2);
  CHECK(result.err.starts_with("runtime: goroutine " + result.out + " has used up its stack of "));
  CHECK_THAT(result.err, ContainsSubstring("WEFT_STACK_SIZE") && ContainsSubstring("fatal error: stack overflow\n"));
  CHECK_THAT(culprit_of(result), ContainsSubstring("\nrecurse(") && ContainsSubstring("created by launch"));
}

TEST_CASE("running out of mappings for guards names the sysctl") {
  LEAVE_OUT_IF(has_tool(), "the tool would be the first to run short");
  if (std::stol(read_file("/proc/sys/vm/max_map_count")) > 1 << 21) {
    WARN("too many mappings to use up");
    return;
  }
  const ProcessResult result = end_by("mappings", {"GODEBUG=mprotectguards=1", "GOMAXPROCS=1"});
  INFO(result);
  CHECK(result.exit_code == 2);
  CHECK_THAT(result.err, ContainsSubstring("vm.max_map_count"));
}

TEST_CASE("the host's handlers are still called") {
  CHECK(end_by("mend").out.ends_with(" survived"));
  CHECK(end_by("host SIGURG").out.ends_with(" host survived"));
  CHECK(end_by("host SIGQUIT").out.ends_with(" host survived"));

  const auto [name, signal] = GENERATE(table<std::string, int>({{"give up", SIGSEGV}, {"host terminate", SIGABRT}}));
  const ProcessResult result = end_by(name);
  INFO(result);
  CHECK(result.signal == signal);
  CHECK(result.out.ends_with(" host"));
  CHECK_THAT(culprit_of(result), ContainsSubstring("created by launch"));
}

TEST_CASE("a plain thread's failure is left to the host") {
  const ProcessResult fault = end_by("null on a thread");
  CHECK((fault.signal == SIGSEGV && fault.err.empty()));
  const ProcessResult thrown = end_by("throw on a thread");
  CHECK((thrown.signal == SIGABRT && thrown.err.find("goroutine") == std::string::npos));
}

TEST_CASE("a deadlock is reported with stacks") {
  const std::string name = GENERATE("deadlock", "deadlock of threads", "exit awaits nothing");
  const ProcessResult result = end_by(name);
  INFO(result);
  CHECK(result.exit_code == 2);
  CHECK(result.err.starts_with("fatal error: all goroutines are asleep - deadlock!\n"));
  CHECK_THAT(result.err, ContainsSubstring("\nwait_for_ever("));
  if (name == "deadlock") CHECK_THAT(result.err, ContainsSubstring("[chan receive]:\n"));
}

TEST_CASE("there is no deadlock while a timer, a call, a thread or a destructor could end it") {
  CHECK(end_by("false alarms", {GENERATE("GOMAXPROCS=1", "GOMAXPROCS=4")}).ok());
}

TEST_CASE("an exit handler that waits for a goroutine finishes") {
  const ProcessResult result =
      end_by(GENERATE("exit awaits a goroutine", "exit runs a goroutine", "exit awaits a lock"));
  CHECK((result.ok() && result.out == "finished"));
}

TEST_CASE("goroutines stay stopped while an exit handler waits for a thread that is still at work") {
  LEAVE_OUT_IF(has_tool(), "the tool may put that thread to sleep");
  const ProcessResult result = end_by("exit awaits a busy thread");
  INFO(result);
  CHECK((result.ok() && result.out == "finished"));
}

TEST_CASE("the exit hook can use goroutines, and comes before destructors") {
  CHECK(end_by("exit hook").out == "hook destructor");
}

TEST_CASE("exit works from within libc and from a signal handler") {
  const ProcessResult result = end_by("exit within libc");
  CHECK((result.exit_code == 7 && result.out == "stopped"));
  CHECK(end_by("exit from a handler").exit_code == 7);
}

TEST_CASE("40 goroutines that read an empty pipe make about 43 threads, which are reused") {
  CHECK(schedule(GENERATE("pipe readers", "raw pipe readers"), {"GOMAXPROCS=8"}).ok());
}

TEST_CASE("a short blocking call keeps its thread") { CHECK(schedule("short calls").ok()); }

TEST_CASE("the thread limit ends the process") {
  const ProcessResult result = schedule("thread limit");
  INFO(result);
  CHECK(result.exit_code == 2);
  CHECK(result.err.starts_with("runtime: program exceeds 20-thread limit\nfatal error: thread exhaustion\n"));
  CHECK_THAT(result.err, ContainsSubstring("[syscall]:\n"));
}

TEST_CASE("fairness gives way to the thread limit") { CHECK(schedule("near the limit", {"GOMAXPROCS=1"}).ok()); }

TEST_CASE("loops with no calls, chains of hand-offs and locked threads hold up nobody") {
  const std::string name = GENERATE("spinners", "chain", "locking");
  CHECK(schedule(name, {GENERATE("GOMAXPROCS=1", "GOMAXPROCS=2", "GOMAXPROCS=8")}).ok());
}

TEST_CASE("asyncpreemptoff leaves only the flag") {
  CHECK(schedule("no signals", {"GOMAXPROCS=1", "GODEBUG=asyncpreemptoff=1"}).ok());
}

TEST_CASE("set_max_procs works under load") { CHECK(schedule("resize").ok()); }

TEST_CASE("GOMAXPROCS follows the affinity unless it was set") {
  CHECK(schedule(GENERATE("affinity", "choice"), {"GOMAXPROCS"}).ok());
}

TEST_CASE("GOMAXPROCS follows a quota that changes, and keeps to one that it has no descriptor to read") {
  const TempDir folder;
  const ProcessResult result = run_program("fake_machine", {.args = {"quota", folder.path()}, .env = {"GOMAXPROCS"}});
  INFO(result);
  CHECK(result.ok());
}

TEST_CASE("a program that allocates nothing is collected every two minutes") {
  const ProcessResult result = run_program(
      "fake_machine", {.args = {"two minutes"}, .env = {"GOGC", "GODEBUG"}, .time_limit = std::chrono::minutes(3)});
  INFO(result);
  CHECK(result.ok());
}

TEST_CASE("a value whose move uses its own channel ends the process, and one that uses another does not") {
  const ProcessResult result = end_by(GENERATE("send moves into its channel", "select moves into its channel"));
  INFO(result);
  CHECK(result.exit_code == 2);
  CHECK(result.out == "another channel is fine");
  CHECK(result.err.starts_with("fatal error: deadlock: a channel is moving or destroying a value"));
}

TEST_CASE("a WaitGroup that is destroyed before its tasks end is a fatal error, except at exit") {
  const ProcessResult result = end_by("strand a task", {"GOTRACEBACK=none"});
  CHECK(result.exit_code == 2);
  CHECK(result.err.starts_with("fatal error: a weft::WaitGroup is being destroyed with 1 of its tasks unfinished"));
  CHECK(end_by("exit with tasks").ok());
}

TEST_CASE("a bad setting is named, and Go's own GODEBUG keys are ignored") {
  const ProcessResult result = schedule("chain", {"GOMAXPROCS=many"});
  CHECK((result.exit_code == 2 && result.err.starts_with("weft: GOMAXPROCS=\"many\"")));
  CHECK(schedule("chain", {"GODEBUG=http2client=0,madvdontneed=1"}).ok());
}

TEST_CASE("schedtrace prints Go's lines") {
  const std::string summary =
      R"(SCHED \d+ms: gomaxprocs=2 idleprocs=\d threads=\d+ spinningthreads=\d needspinning=\d idlethreads=\d+ runqueue=\d+)";
  const std::string brief = schedule("trace", {"GODEBUG=schedtrace=5"}).err;
  CHECK_THAT(line_with(brief, "idleprocs=1"), Matches(summary + R"( \[ \d+ \d+ \] schedticks=\[ \d+ \d+ \])"));

  const std::string full = schedule("trace", {"GODEBUG=schedtrace=5,scheddetail=1"}).err;
  CHECK_THAT(line_with(full, "SCHED"),
             Matches(summary + R"( gcwaiting=false nmidlelocked=\d stopwait=0 sysmonwait=false)"));
  CHECK_THAT(line_with(full, "timerslen=1"),
             Matches(R"(  P\d: status=\d schedtick=\d+ syscalltick=0 m=\w+ runqsize=\d gfreecnt=\d+ timerslen=1)"));
  CHECK_THAT(line_with(full, "blocked=true lockedg=1"),
             Matches(R"(  M\d+: p=nil curg=\w+ mallocing=0 .* spinning=false blocked=true lockedg=1)"));
  CHECK_THAT(full,
             ContainsSubstring("  G1: status=4(sleep) m=nil lockedm=") && ContainsSubstring("  G2: status=2() m="));
}

TEST_CASE("a census shows running goroutines and its caller") {
  const std::string text = schedule("census", {GENERATE("GOMAXPROCS=1", "GOMAXPROCS=4")}).out;
  INFO(text);
  CHECK(text.starts_with("goroutine 1 [running]:\nprint_census(...)\n"));
  const std::size_t third = text.find("\n\ngoroutine 3 [run");
  CHECK(text.find("spin_until(", text.find("\n\ngoroutine 2 [run")) < third);
  CHECK(text.find("spin_until(", third) != std::string::npos);
}

TEST_CASE("the scheduler's examples show what they should") {
  const auto [name, exit_code, text] = GENERATE(table<std::string, int, std::string>({
      {"cpu_limit", 0, " CPUs: GOMAXPROCS="},
      {"preemption", 0, "slept and collected in "},
      {"schedtrace", 0, "SCHED "},
      {"thread_exhaustion", 2, "program exceeds 10-thread limit"},
      {"thread_growth", 0, "40 blocking calls at once: "},
  }));
  const ProcessResult result = run_command(project().build_dir / "examples" / name, {.env = {"GODEBUG=schedtrace=50"}});
  INFO(result);
  CHECK(result.exit_code == exit_code);
  CHECK_THAT(result.out + result.err, ContainsSubstring(text));
}

}  // namespace
}  // namespace weft::test
