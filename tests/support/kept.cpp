#include "tests/support/kept.hpp"

#include "tests/support/project.hpp"

namespace weft::test {
namespace {

namespace fs = std::filesystem;

std::string stamp_of(const fs::path& file) {
  return file.string() + ' ' + std::to_string(last_write_time(file).time_since_epoch().count()) + '\n';
}

// Leaves out builds, and hidden folders such as Git's.
std::string stamps_under(const fs::path& folder) {
  std::string stamps;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const fs::path& path = entry.path();
    if (entry.is_regular_file()) stamps += stamp_of(path);
    if (!is_directory(entry.symlink_status()) || path.filename().native().starts_with('.')) continue;
    if (!exists(path / "CMakeCache.txt")) stamps += stamps_under(path);
  }
  return stamps;
}

}  // namespace

Folder kept_folder(const std::string& name, const std::string& inputs, const std::function<void(const Folder&)>& make) {
  const Folder all(project().build_dir / "tests/kept");
  Folder folder(all.path() / name);
  const fs::path record = all.path() / (name + ".inputs");
  if (exists(folder.path()) && exists(record) && read_file(record) == inputs) return folder;
  remove(record);
  remove_all(folder.path());
  create_directories(folder.path());
  make(folder);
  all.write(record, inputs);
  return folder;
}

const std::string& whole_project() {
  static const std::string state = stamps_under(project().source_dir) + stamp_of("/proc/self/exe") +
                                   read_file(project().build_dir / "CMakeCache.txt");
  return state;
}

}  // namespace weft::test
