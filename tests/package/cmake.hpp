// Drives CMake the way a user would.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "tests/support/catch.hpp"
#include "tests/support/kept.hpp"
#include "tests/support/process.hpp"
#include "tests/support/project.hpp"

namespace weft::test {

// With this build's compiler and dependencies, and none of the caller's own flags or build type.
inline ProcessResult cmake(std::vector<std::string> args) {
  const Project ours = project();
  return run_command(ours.cmake, {.args = std::move(args),
                                  .env = {"CXX=" + ours.compiler, "CMAKE_PREFIX_PATH=" + ours.prefix_path,
                                          "CMAKE_EXPORT_COMPILE_COMMANDS=ON", "CMAKE_BUILD_TYPE", "CXXFLAGS"},
                                  .time_limit = std::chrono::minutes(5)});
}

inline void require_ok(const ProcessResult& result) {
  INFO(result);
  REQUIRE(result.ok());
}

// Builds cost minutes, so `build` runs only if the project has changed since it last succeeded.
inline std::filesystem::path built(const std::string& name, const std::function<void(const Folder&)>& build) {
  return kept_folder("package/" + name, whole_project(), build).path();
}

// Installs this build under `root` and moves it, since a package must work wherever it is unpacked. Returns the option
// that lets a project find it.
inline std::string install_under(const std::filesystem::path& root) {
  require_ok(cmake({"--install", project().build_dir, "--prefix", root / "staging"}));
  std::filesystem::rename(root / "staging", root / "prefix");
  return "-DCMAKE_PREFIX_PATH=" + (root / "prefix").string();
}

}  // namespace weft::test
