#include <string>
#include <vector>

#include "tests/support/catch.hpp"
#include "tests/support/process.hpp"
#include "tests/support/project.hpp"
#include "tests/support/tools.hpp"

namespace weft::test {

TEST_CASE("the corpus's leaks are found, its twins are not flagged, and its scenarios hold") {
  std::vector<std::string> args;
  if (has_tsan()) {
    WARN("left out: the tool keeps the address of each lock, group and timer, which makes suspects of some leaks");
    args = {"~timer_function_reports_to_nobody",
            "~stopped_twice",
            "~send_under_the_receivers_lock",
            "~stop_waits_under_the_workers_lock",
            "~broadcast_to_a_subscriber_that_left",
            "~close_does_not_notify",
            "~one_is_notified_instead_of_all",
            "~notified_without_a_change",
            "~notified_before_the_wait",
            "~waiting_with_a_second_lock_held",
            "~error_path_skips_done",
            "~counting_a_task_that_is_skipped",
            "~wait_inside_the_loop",
            "~wait_before_reading_the_results",
            "~member_waits_for_its_own_group",
            "~wait_under_the_members_lock",
            "~err_group_task_ignores_the_failure",
            "~err_group_task_needs_a_second_place",
            "~reclaims_every_kind_of_wait",
            "~reclaims_children_before_the_frames_that_they_use",
            "~reclaims_an_err_group_and_an_iterator",
            "~a_retraction_withdraws_the_proofs_that_rested_on_it"};
  }
  const auto [build, procs] = GENERATE(
      table<std::string, std::string>({{"gcc_O0", "1"}, {"gcc_O2", "4"}, {"clang_O0", "4"}, {"clang_O2", "2"}}));
  const ProcessResult result =
      run_program(has_sanitizer() ? "sanitized" : build, {.args = args, .env = {"GOMAXPROCS=" + procs}});
  INFO(build << '\n' << result);
  CHECK(result.ok());
}

TEST_CASE("the streaming example leaks a goroutine and a descriptor for each client, until it is fixed") {
  const ProcessResult result = run_command(project().build_dir / "examples" / "streaming");
  INFO(result);
  CHECK(result.ok());
  for (const char* line : {"with the bug: 3 leaked goroutines, 3 more descriptors",
                           "after reclaiming 3: 0 leaked goroutines, 0 more descriptors",
                           "with the fix: 0 leaked goroutines, 0 more descriptors"})
    CHECK_THAT(result.out, Catch::Matchers::ContainsSubstring(line));
}

}  // namespace weft::test
