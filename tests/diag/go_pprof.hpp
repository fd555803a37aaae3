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

// Empty without Go. `go tool pprof` spends ten times pprof's own work on finding it, and builds it on first use.
inline const std::string& pprof_path() {
  static const std::string path = [] {
    if (const char* given = std::getenv("WEFT_TEST_PPROF")) return std::string(given);
    const ProcessResult found = run_command("sh", {.args = {"-c", "! command -v go >/dev/null || go tool -n pprof"},
                                                   .time_limit = std::chrono::minutes(4)});
    INFO(found);
    REQUIRE(found.ok());
    return found.out.substr(0, found.out.find('\n'));
  }();
  return path;
}

// A test that needs Go returns early if this is false. In CI a missing Go fails the test instead.
inline bool have_go() {
  if (!pprof_path().empty()) return true;
  const char* ci = std::getenv("CI");
  if (ci != nullptr && std::string_view(ci) == "true") FAIL("CI needs `go` on PATH, to run pprof");
  WARN("skipped: `go` is not on PATH, so pprof cannot read this profile (https://go.dev/dl/)");
  return false;
}

// What pprof prints for the bytes of a profile. It must succeed.
inline ProcessResult go_pprof(std::string_view profile, std::vector<std::string> args) {
  const TempDir folder;
  args.push_back(folder.write("profile", profile));
  ProcessResult result = run_command(pprof_path(), {.args = args});
  INFO(result);
  REQUIRE(result.ok());
  return result;
}

}  // namespace weft::test
