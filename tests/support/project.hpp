// Where this build is, and which tools made it.
#pragma once

#include <filesystem>
#include <string>

namespace weft::test {

struct Project {
  std::filesystem::path source_dir;
  std::filesystem::path build_dir;
  std::string cmake;
  std::string compiler;
  std::string prefix_path;  // CMAKE_PREFIX_PATH, joined by colons.
};

Project project();

}  // namespace weft::test
