// Every ```cpp and ```c block of the manual is built on the installed package: linked if it has a main, otherwise
// compiled.
#include <fmt/format.h>

#include <sstream>
#include <stdexcept>

#include "tests/package/cmake.hpp"
#include "tests/support/files.hpp"

namespace weft::test {
namespace {

namespace fs = std::filesystem;

struct Block {
  std::string extension;
  std::string code;  // It starts with a #line, so that the compiler's errors name the page.
};

std::vector<Block> blocks_of(const fs::path& page) {
  std::vector<Block> blocks;
  std::istringstream text(read_file(page));
  bool inside = false;
  int number = 1;
  for (std::string line; std::getline(text, line); ++number) {
    std::string word;
    std::istringstream(line) >> word;
    if (inside) {
      inside = word != "```";
      if (inside) blocks.back().code += line + '\n';
    } else if (word == "```cpp" || word == "```c++" || word == "```c") {
      inside = true;
      blocks.push_back({word == "```c" ? ".c" : ".cpp", fmt::format("#line {} \"{}\"\n", number + 1, page.string())});
    }
  }
  if (inside) throw std::runtime_error(page.string() + " ends inside a block");
  return blocks;
}

ProcessResult build_blocks(const Folder& root, const std::vector<fs::path>& pages) {
  std::string lists = R"(
    cmake_minimum_required(VERSION 3.25)
    project(manual C CXX)
    find_package(weft REQUIRED)
    link_libraries(weft::weft)
    add_compile_options(-Wall -Wextra -Werror)
  )";
  int count = 0;
  for (const fs::path& page : pages) {
    for (const auto& [extension, code] : blocks_of(page)) {
      const std::string name = fmt::format("block{}", ++count);
      root.write(name + extension, code);
      lists += code.find("int main(") != std::string::npos
                   ? fmt::format("add_executable({0} {0}{1})\n", name, extension)
                   : fmt::format("add_library({0} OBJECT {0}{1})\n", name, extension);
    }
  }
  root.write("CMakeLists.txt", lists);
  require_ok(cmake({"-S", root.path(), "-B", root.path() / "build", install_under(root.path())}));
  return cmake({"--build", root.path() / "build", "--parallel", "2"});
}

}  // namespace

TEST_CASE("the C and C++ in the README and the manual builds") {
  std::vector<fs::path> pages;
  for (const fs::path& folder : {project().source_dir, project().source_dir / "docs"}) {
    for (const fs::directory_entry& page : fs::directory_iterator(folder)) {
      if (page.path().extension() == ".md") pages.push_back(page);
    }
  }
  built("manual", [&](const Folder& root) { require_ok(build_blocks(root, pages)); });
}

TEST_CASE("a block that does not build is named by page and line") {
  const std::string language = GENERATE("c", "cpp");
  built("bad_block_" + language, [&](const Folder& root) {
    const std::string page = "```sh\nls\n```\n- A list:\n  ```" + language + "\n  int main() { oops; }\n  ```\n";
    const ProcessResult result = build_blocks(root, {root.write("page.md", page)});
    REQUIRE_FALSE(result.ok());
    REQUIRE_THAT(result.out + result.err, Catch::Matchers::ContainsSubstring("page.md:6:"));
  });
}

}  // namespace weft::test
