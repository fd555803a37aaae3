#include "tests/support/process.hpp"

#include <csignal>

#include "tests/support/catch.hpp"

namespace weft::test {

TEST_CASE("a child's output and exit code are captured") {
  const ProcessResult result = run_command("sh", {.args = {"-c", "echo $0; echo oops >&2; exit 3", "two words"}});
  CHECK(result.out == "two words\n");
  CHECK(result.err == "oops\n");
  CHECK(result.exit_code == 3);
  CHECK_FALSE(result.ok());
}

TEST_CASE("a child's environment can be changed") {
  const ProcessResult result =
      run_command("sh", {.args = {"-c", "echo $A ${B-unset}"}, .env = {"A=1", "A=2", "B=1", "B"}});
  CHECK(result.out == "2 unset\n");
}

TEST_CASE("a child is killed at its time limit") {
  const ProcessResult result = run_command("sleep", {.args = {"100"}, .time_limit = std::chrono::milliseconds(20)});
  CHECK(result.timed_out);
  CHECK(result.signal == SIGKILL);
  CHECK_FALSE(result.ok());
}

TEST_CASE("a program that does not exist is named") {
  CHECK_THROWS_WITH(run_program("absent"), Catch::Matchers::ContainsSubstring("support_test.programs/absent"));
}

}  // namespace weft::test
