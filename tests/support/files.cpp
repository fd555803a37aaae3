#include "tests/support/files.hpp"

#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <system_error>

namespace weft::test {

namespace fs = std::filesystem;

std::string read_file(const fs::path& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) throw std::system_error(errno, std::generic_category(), "cannot read " + path.string());
  std::ostringstream content;
  content << file.rdbuf();
  return content.str();
}

static fs::path make_temporary_folder() {
  std::string name = fs::temp_directory_path() / "weft-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw std::system_error(errno, std::generic_category(), "cannot create " + name);
  return name;
}

TempDir::TempDir() : Folder(make_temporary_folder()) {}

TempDir::~TempDir() {
  std::error_code ignored;
  fs::remove_all(path(), ignored);
}

fs::path Folder::write(const fs::path& name, std::string_view content) const {
  fs::path path = path_ / name;
  fs::create_directories(path.parent_path());
  if (!(std::ofstream(path, std::ios::binary) << content << std::flush)) {
    throw std::system_error(errno, std::generic_category(), "cannot write " + path.string());
  }
  return path;
}

}  // namespace weft::test
