// Files for tests.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

namespace weft::test {

// Throws if the file cannot be opened.
std::string read_file(const std::filesystem::path& path);

class Folder {
 public:
  explicit Folder(std::filesystem::path path) : path_(std::move(path)) {}

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  // Writes the file `name`, creating folders as needed, and returns its path.
  std::filesystem::path write(const std::filesystem::path& name, std::string_view content) const;

 private:
  std::filesystem::path path_;
};

// A new folder outside the checkout, removed with all it holds.
class TempDir : public Folder {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();
};

}  // namespace weft::test
