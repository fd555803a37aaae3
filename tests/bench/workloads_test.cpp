#include <sstream>

#include "bench/targets.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/process.hpp"
#include "tests/support/project.hpp"

namespace weft::test {

TEST_CASE("each of weft_bench's workloads gets its own answer right and prints its targets' figures") {
  const auto program = project().build_dir / "bench/weft_bench";
  const std::string usage = run_command(program).err;
  std::istringstream names(usage.substr(usage.find("one of") + 6));
  REQUIRE(names.str().size() > 1);

  for (std::string name; names >> name;) {
    const ProcessResult result =
        run_command(program, {.args = {name, name == "trees" || name == "fair" ? "10" : "1000"}});
    INFO(name << ": " << result);
    CHECK(result.ok());
    int targets = 0;
    for (const bench::Target& target : bench::kTargets) {
      if (target.workload() != name) continue;
      ++targets;
      CHECK_THAT(result.out, Catch::Matchers::ContainsSubstring(std::string(target.figure) + ' '));
    }
    CHECK(targets > 0);  // ./dev bench runs only the workloads that have one.
  }
}

}  // namespace weft::test
