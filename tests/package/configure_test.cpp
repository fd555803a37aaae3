#include "tests/package/cmake.hpp"
#include "tests/support/files.hpp"

namespace weft::test {

using Catch::Matchers::ContainsSubstring;

TEST_CASE("without tests, no test or benchmark dependency is needed") {
  const std::filesystem::path build = built("without_tests", [](const Folder& build) {
    require_ok(cmake({"-S", project().source_dir, "-B", build.path(), "-DBUILD_TESTING=OFF",
                      "-DCMAKE_DISABLE_FIND_PACKAGE_Catch2=ON", "-DCMAKE_DISABLE_FIND_PACKAGE_CLI11=ON"}));
  });
  CHECK_FALSE(exists(build / "tests"));
}

TEST_CASE("missing dependencies are named with their packages, all at once") {
  built("missing_dependencies", [](const Folder& build) {
    const ProcessResult result =
        cmake({"-S", project().source_dir, "-B", build.path(), "-DCMAKE_DISABLE_FIND_PACKAGE_fmt=ON",
               "-DCMAKE_DISABLE_FIND_PACKAGE_Catch2=ON"});
    REQUIRE_FALSE(result.ok());
    REQUIRE_THAT(result.err, ContainsSubstring("sudo apt install libfmt-dev catch2"));
  });
}

}  // namespace weft::test
