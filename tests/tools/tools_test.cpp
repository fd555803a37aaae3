// Each tool says nothing of correct programs, and reports the bugs that are planted for it.
#include <cstdlib>
#include <filesystem>
#include <string>
#include <tuple>
#include <vector>

#include "tests/support/catch.hpp"
#include "tests/support/process.hpp"
#include "tests/support/project.hpp"
#include "tests/support/tools.hpp"

namespace weft::test {
namespace {

using Catch::Matchers::ContainsSubstring;

constexpr const char* kOtherTool = "this build is for another tool";

bool can_use(const std::string& tool) {
  return std::filesystem::exists(program_path(tool == "valgrind" ? "plain" : tool));
}

ProcessResult run_valgrind(const std::string& program, std::vector<std::string> args, int procs) {
  // Reading where functions were inlined would be half of each start.
  args.insert(args.begin(),
              {"--error-exitcode=9", "--leak-check=full", "--fair-sched=yes", "--read-inline-info=no", program});
  return run_command(
      "valgrind",
      {.args = args, .env = {"GOMAXPROCS=" + std::to_string(procs)}, .time_limit = std::chrono::minutes(3)});
}

ProcessResult run_under(const std::string& tool, const std::string& scenario, int procs = 2) {
  if (tool == "valgrind") return run_valgrind(program_path("plain"), {scenario}, procs);
  return run_program(tool, {.args = {scenario},
                            .env = {"GOMAXPROCS=" + std::to_string(procs), "UBSAN_OPTIONS=print_stacktrace=1",
                                    "ASAN_OPTIONS=detect_stack_use_after_return=1", "TSAN_OPTIONS=atexit_sleep_ms=0"}});
}

void check_quiet(const ProcessResult& result) {
  CHECK(result.ok());
  if (!result.err.starts_with("==") || result.err.find("Memcheck") == std::string::npos) {
    CHECK(result.err.empty());
    return;
  }
  CHECK_THAT(result.err, ContainsSubstring("ERROR SUMMARY: 0 errors from 0 contexts (suppressed: 0"));
  CHECK_THAT(result.err, !ContainsSubstring("Warning") && !ContainsSubstring("WARNING") && !ContainsSubstring("\n--"));
}

TEST_CASE("the tools say nothing of correct programs") {
  const std::string tool = GENERATE("address", "thread", "valgrind");
  LEAVE_OUT_IF(!can_use(tool), << kOtherTool);
  const auto [scenario, procs] =
      GENERATE(table<std::string, int>({{"orderings and preemption", 1}, {"orderings", 4}, {"memory and owners", 2}}));
  const ProcessResult result = run_under(tool, scenario, procs);
  CAPTURE(tool, scenario, procs, result);
  check_quiet(result);
}

TEST_CASE("goroutine leaks are proven under the tools") {
  const std::string tool = GENERATE("address", "thread", "valgrind");
  LEAVE_OUT_IF(!can_use(tool), << kOtherTool);
  const ProcessResult result = run_under(tool, "goroutine leak");
  CAPTURE(tool, result);
  check_quiet(result);
  CHECK(result.out == "1 proven, 0 suspected\n");
}

TEST_CASE("the tools report planted memory errors") {
  const auto [tool, scenario, error, place] = GENERATE(table<std::string, std::string, std::string, std::string>({
      {"address", "collected", "use-after-poison", "planted_read"},
      {"address", "buffer", "stack-buffer-overflow", "planted_write"},
      {"address", "ended", "use-after-poison", "planted_read"},
      {"address", "read", "heap-buffer-overflow", "read_into_small_buffer"},
      {"address", "integer", "signed integer overflow", "planted_sum"},
      {"address", "malloc leak", "Direct leak of", "planted_loss"},
      {"valgrind", "collected", "Invalid read of size 4", "use_collected_object"},
      {"valgrind", "malloc leak", "definitely lost", "planted_loss"},
  }));
  LEAVE_OUT_IF(!can_use(tool), << kOtherTool);
  const ProcessResult result = run_under(tool, scenario);
  CAPTURE(tool, scenario, result);
  CHECK(result.exit_code > 0);
  CHECK_THAT(result.err,
             ContainsSubstring(error) && ContainsSubstring(place) && !ContainsSubstring("exit_with_owners"));
}

TEST_CASE("ThreadSanitizer reports races between goroutines, even on one P") {
  LEAVE_OUT_IF(!can_use("thread"), << kOtherTool);
  const ProcessResult result = run_under("thread", "races", 1);
  INFO(result);
  CHECK(result.exit_code == 66);
  for (const char* name : {"plain", "sleep", "blocking", "allocation", "two_locks", "readers", "senders", "receivers",
                           "buffer", "polls", "pointer"}) {
    CAPTURE(name);
    CHECK(result.err.find(std::string("Location is global 'planted_") + name + "'") != std::string::npos);
  }
  CHECK_THAT(result.err, ContainsSubstring("'goroutine "));
}

TEST_CASE("Valgrind runs the demo without noise") {
  LEAVE_OUT_IF(!can_use("valgrind"), << kOtherTool);
  std::vector<std::string> args{"/dev/null"};
  if (std::getenv("WEFT_TEST_ALL") == nullptr) args.emplace_back("200");  // Enough requests for leaks and cycles.
  const ProcessResult result = run_valgrind(project().build_dir / "examples/demo", args, 2);
  INFO(result);
  check_quiet(result);
  CHECK_THAT(result.out, ContainsSubstring("leaked"));
}

}  // namespace
}  // namespace weft::test
