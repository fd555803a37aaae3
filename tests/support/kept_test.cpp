#include "tests/support/kept.hpp"

#include <stdexcept>

#include "tests/support/catch.hpp"

namespace weft::test {

TEST_CASE("a kept folder is made afresh for new inputs, and after a failure") {
  int calls = 0;
  const auto make = [&](const Folder& folder) {
    CHECK(is_empty(folder.path()));
    folder.write("file", std::to_string(++calls));
  };
  const auto content_for = [&](const char* inputs) {
    return read_file(kept_folder("support", inputs, make).path() / "file");
  };
  kept_folder("support", "start", [](const Folder&) {});
  CHECK_THROWS(kept_folder("support", "a", [](const Folder&) { throw std::runtime_error("failed"); }));
  CHECK(content_for("a") == "1");
  CHECK(content_for("a") == "1");
  CHECK(content_for("b") == "2");
}

TEST_CASE("the state of the project covers its sources and this program") {
  for (const char* file : {"/README.md ", "/tests/support/kept.cpp ", "/proc/self/exe ", "WEFT_UNITY"}) {
    CHECK(whole_project().find(file) != std::string::npos);
  }
  CHECK(whole_project().find("/tests/kept/") == std::string::npos);
}

}  // namespace weft::test
