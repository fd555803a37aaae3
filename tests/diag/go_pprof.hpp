// Has the real `go tool pprof` read a profile.
#pragma once

#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

#include "tests/support/catch.hpp"
#include "tests/support/files.hpp"
#include "tests/support/process.hpp"

namespace weft::test {

// A test that needs Go returns early if this is false. In CI a missing Go fails the test instead.
inline bool have_go() {
  if (run_command("sh", {.args = {"-c", "command -v go"}}).ok()) return true;
  const char* ci = std::getenv("CI");
  if (ci != nullptr && std::string_view(ci) == "true") FAIL("CI needs `go` on PATH, to run pprof");
  WARN("skipped: `go` is not on PATH, so pprof cannot read this profile (https://go.dev/dl/)");
  return false;
}

// What pprof prints for the bytes of a profile. It must succeed.
inline ProcessResult go_pprof(std::string_view profile, std::vector<std::string> args) {
  const TempDir folder;
  args.insert(args.begin(), {"tool", "pprof"});
  args.push_back(folder.write("profile", profile));
  // Go builds pprof on first use.
  ProcessResult result = run_command("go", {.args = args, .time_limit = std::chrono::minutes(4)});
  INFO(result);
  REQUIRE(result.ok());
  return result;
}

}  // namespace weft::test
