#include "tests/package/cmake.hpp"
#include "tests/support/files.hpp"

namespace weft::test {

using Catch::Matchers::ContainsSubstring;

TEST_CASE("a project outside the checkout builds and runs on the installed package") {
  const TempDir root;
  const auto source = root.path() / "consumer";
  const auto build = root.path() / "build";
  std::filesystem::copy(project().source_dir / "tests/package/consumer", source);
  require_ok(cmake({"-S", source, "-B", build, install_under(root.path())}));
  require_ok(cmake({"--build", build}));

  const ProcessResult result = run_command(build / "consumer");
  require_ok(result);
  CHECK(result.out == "42\n");

  const std::string commands = read_file(build / "compile_commands.json");
  CHECK_THAT(commands, ContainsSubstring("-fstack-clash-protection"));
  CHECK_THAT(commands, !ContainsSubstring((project().source_dir / "include").string()));
  CHECK_THAT(run_command("readelf", {.args = {"--dynamic", build / "consumer"}}).out, ContainsSubstring("NOW"));
}

}  // namespace weft::test
