// Each model in models/ must pass as it stands, and fail with any one of its WITHOUT_ macros defined.
#include <filesystem>
#include <set>
#include <sstream>
#include <string>

#include "tests/support/catch.hpp"
#include "tests/support/kept.hpp"
#include "tests/support/process.hpp"
#include "tests/support/project.hpp"

namespace weft::test {
namespace {

using Catch::Matchers::ContainsSubstring;

// A search comes out the same every time, so its output is kept. Spin leaves its files in the working folder.
std::string search(const std::filesystem::path& file, const std::string& macro) {
  static const std::string version = run_command("spin", {.args = {"-V"}}).out;
  const std::string model = read_file(file);
  const std::string script = "cd \"$0\" && exec spin -D" + macro + " -search -O0 -w20 model.pml";
  const auto run_spin = [&](const Folder& kept) {
    const TempDir folder;
    folder.write("model.pml", model);
    const ProcessResult result =
        run_command("sh", {.args = {"-c", script, folder.path()}, .time_limit = std::chrono::minutes(2)});
    INFO(result);
    REQUIRE_THAT(result.out, ContainsSubstring("errors: ") && !ContainsSubstring("Interrupted") &&
                                 !ContainsSubstring("out of memory"));
    kept.write("output", result.out + result.err);
  };
  const std::string name = "models/" + file.stem().string() + '.' + macro;
  return read_file(kept_folder(name, version + script + model, run_spin).path() / "output");
}

}  // namespace

TEST_CASE("each model passes, and fails without any one of its key steps") {
  int models = 0;
  for (const auto& file : std::filesystem::directory_iterator(project().source_dir / "models")) {
    if (file.path().extension() != ".pml") continue;
    ++models;
    CAPTURE(file.path());
    const std::string model = read_file(file.path());
    CHECK_THAT(search(file, "WHOLE"), ContainsSubstring("errors: 0") && !ContainsSubstring("Search not completed") &&
                                          !ContainsSubstring("depth too small"));
    std::set<std::string> steps;
    std::istringstream words(model);
    for (std::string word; words >> word;) {
      if (word.starts_with("WITHOUT_")) steps.insert(word);
      if (word.ends_with(".cpp") || word.ends_with(".hpp")) CHECK(exists(project().source_dir / word));
    }
    CHECK(!steps.empty());
    for (const std::string& step : steps) {
      CAPTURE(step);
      CHECK_THAT(search(file, step),
                 ContainsSubstring("pan:1: assertion violated") || ContainsSubstring("pan:1: invalid end state"));
    }
  }
  CHECK(models != 0);
}

}  // namespace weft::test
