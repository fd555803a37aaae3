#include <nlohmann/json.hpp>

#include "tests/package/cmake.hpp"
#include "tests/support/files.hpp"

namespace weft::test {

using Catch::Matchers::ContainsSubstring;

TEST_CASE("without tests, no test or benchmark dependency is needed") {
  const TempDir build;
  require_ok(cmake({"-S", project().source_dir, "-B", build.path(), "-DBUILD_TESTING=OFF",
                    "-DCMAKE_DISABLE_FIND_PACKAGE_Catch2=ON", "-DCMAKE_DISABLE_FIND_PACKAGE_CLI11=ON"}));
}

TEST_CASE("missing dependencies are named with their packages, all at once") {
  const TempDir build;
  const ProcessResult result = cmake({"-S", project().source_dir, "-B", build.path(),
                                      "-DCMAKE_DISABLE_FIND_PACKAGE_fmt=ON", "-DCMAKE_DISABLE_FIND_PACKAGE_Catch2=ON"});
  CHECK_FALSE(result.ok());
  CHECK_THAT(result.err, ContainsSubstring("sudo apt install libfmt-dev catch2"));
}

TEST_CASE("add_subdirectory gives an optimised library and nothing else") {
  const TempDir host;
  host.write("main.cpp", "int main() {}\n");
  host.write("CMakeLists.txt", R"(
    cmake_minimum_required(VERSION 3.25)
    project(host CXX)
    include(CTest)
    add_subdirectory(${WEFT} weft)
    add_executable(host main.cpp)
    target_link_libraries(host PRIVATE weft::weft)
  )");
  require_ok(cmake({"-S", host.path(), "-B", host.path() / "build", "-DWEFT=" + project().source_dir.string()}));

  for (const auto& unit : nlohmann::json::parse(read_file(host.path() / "build/compile_commands.json"))) {
    const auto command = unit.at("command").get<std::string>();
    if (unit.at("file").get<std::string>() == host.path() / "main.cpp") {
      CHECK_THAT(command, ContainsSubstring("-fstack-clash-protection"));
      CHECK_THAT(command, !ContainsSubstring(" -O2") && !ContainsSubstring(" -Wall"));
    } else {
      CHECK_THAT(command, ContainsSubstring("/weft.dir/") && ContainsSubstring(" -O2"));
    }
  }
}

}  // namespace weft::test
