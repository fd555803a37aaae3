#include <string>

#include "tests/support/catch.hpp"
#include "tests/support/process.hpp"
#include "tests/support/project.hpp"

namespace weft::test {

TEST_CASE("the library's examples print what they should") {
  const auto [name, expected] = GENERATE(table<std::string, std::string>({
      {"worker_pool", "starts at 77031 and takes 350 steps"},
      {"pipeline", "2 3 5 7 11 13 17 19 23 29 \nevery stage has stopped"},
      {"fake_clock", "ok: it never waits for more than an hour"},
  }));
  const ProcessResult result = run_command(project().build_dir / "examples" / name);
  INFO(result);
  CHECK(result.ok());
  CHECK_THAT(result.out, Catch::Matchers::ContainsSubstring(expected));
}

}  // namespace weft::test
