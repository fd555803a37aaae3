#include <string>

#include "tests/support/catch.hpp"
#include "tests/support/process.hpp"

namespace weft::test {

using Catch::Matchers::ContainsSubstring;

TEST_CASE("the GoogleTest listener fails just the tests that leave goroutines") {
  const ProcessResult result = run_program("gtest_suite");
  INFO(result);
  CHECK(result.exit_code == 1);
  for (const char* text : {"[  PASSED  ] 3 tests", "[  FAILED  ] Suite.Leaks (", "[  FAILED  ] Suite.LeavesASuspect (",
                           "LEAKED 1 goroutine [chan send]", "SUSPECT 1 goroutine"})
    CHECK_THAT(result.out, ContainsSubstring(text));
}

TEST_CASE("the Catch2 listener fails just the tests that leave goroutines") {
  const ProcessResult result = run_program("catch_suite", {.args = {"--order", "decl"}});
  INFO(result);
  CHECK(result.exit_code > 0);
  for (const char* text : {"4 passed | 3 failed", "\nleaks\n", "\nleaks in one section\n", "\nleaves a suspect\n",
                           "LEAKED 1 goroutine [chan send]", "SUSPECT 1 goroutine"})
    CHECK_THAT(result.out, ContainsSubstring(text));
}

TEST_CASE("a leak ends a Catch2 run under --abort, and does not crash it") {
  const ProcessResult result = run_program("catch_suite", {.args = {"--order", "decl", "--abort"}});
  INFO(result);
  CHECK(result.exit_code > 0);
  CHECK_THAT(result.out, ContainsSubstring("test cases: 1 | 1 failed"));
}

}  // namespace weft::test
