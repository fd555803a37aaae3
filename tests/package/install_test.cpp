// Each way to get weft, tried from outside the checkout with programs that must find a leak.
#include <fmt/format.h>
#include <weft/version.h>

#include <nlohmann/json.hpp>

#include "tests/package/cmake.hpp"
#include "tests/support/files.hpp"

namespace weft::test {
namespace {

namespace fs = std::filesystem;
using Catch::Matchers::ContainsSubstring;

std::string version() { return fmt::format("{}.{}.{}", WEFT_VERSION_MAJOR, WEFT_VERSION_MINOR, WEFT_VERSION_PATCH); }

// A folder with a copy of the consumers.
struct Outside {
  Outside() { fs::copy(project().source_dir / "tests/package/consumers", sources, fs::copy_options::recursive); }

  // Runs `script` there and returns what it printed. $1 and so on are `args`.
  std::string shell(const std::string& script, std::vector<std::string> args = {}) const {
    args.insert(args.begin(), {"-ec", "cd \"$0\"\n" + script, root.path()});
    const ProcessResult result =
        run_command("sh", {.args = args, .env = {"CXX=" + project().compiler}, .time_limit = std::chrono::minutes(3)});
    require_ok(result);
    return result.out;
  }

  TempDir root;
  fs::path sources = root.path() / "consumers";
  fs::path build = root.path() / "build";
};

void check_finds_leak(const fs::path& program, const std::string& malloc_library = "libc.so",
                      const std::string& new_library = "libstdc++.so") {
  INFO(program);
  const ProcessResult result = run_command(program, {.env = {"GOMAXPROCS=4", "LD_PRELOAD"}});
  require_ok(result);
  CHECK_THAT(result.out, ContainsSubstring("weft " + version()));
  CHECK_THAT(result.out, ContainsSubstring("4 leaked goroutines, 0 suspects"));
  CHECK_THAT(result.out, ContainsSubstring("malloc from " + malloc_library));
  CHECK_THAT(result.out, ContainsSubstring("new from " + new_library));
  CHECK_THAT(run_command("readelf", {.args = {"--dynamic", program}}).out, ContainsSubstring("NOW"));
}

void check_consumers(const fs::path& build) {
  check_finds_leak(build / "c/leak_c");
  check_finds_leak(build / "cpp/leak_cpp");
  check_finds_leak(build / "cpp/leak_on_mimalloc", "libmimalloc.so", "libmimalloc.so");
}

}  // namespace

TEST_CASE_METHOD(Outside, "find_package serves a C project and a C++ project") {
  const std::string prefix = install_under(root.path());
  for (const char* language : {"c", "cpp"}) {
    require_ok(cmake({"-S", sources / language, "-B", build / language, prefix}));
    require_ok(cmake({"--build", build / language}));
    CHECK_THAT(read_file(build / language / "compile_commands.json"),
               ContainsSubstring("-fstack-clash-protection") &&
                   !ContainsSubstring((project().source_dir / "include").string()));
  }
  check_consumers(build);
}

TEST_CASE_METHOD(Outside, "the .deb and the tarball serve pkg-config wherever they are unpacked") {
  shell(R"("$1" --config "$2" -B . && dpkg-deb --extract *.deb deb && tar -xf *.tar.gz)",
        {fs::path(project().cmake).replace_filename("cpack"), project().build_dir / "CPackConfig.cmake"});
  CHECK_THAT(shell("dpkg-deb --field *.deb"),
             ContainsSubstring("Version: " + version()) && ContainsSubstring("libmimalloc-dev"));

  const std::string script = R"sh(
    export PKG_CONFIG_PATH=$(dirname $(find "$PWD"/$1 -name weft.pc))
    $2 -o leak $(pkg-config --cflags --libs weft) -Wl,-rpath,$(pkg-config --variable=libdir weft)
    pkg-config --modversion weft
  )sh";
  CHECK(shell(script, {"deb", "cc consumers/c/leak.c"}) == version() + '\n');
  check_finds_leak(root.path() / "leak");
  shell(script, {"weft-*/", project().compiler + " -std=c++20 consumers/cpp/leak.cpp"});
  check_finds_leak(root.path() / "leak");
}

TEST_CASE_METHOD(Outside, "a git URL gives the library and nothing else, to C and to C++", "[git]") {
  // A repository of its own has the uncommitted changes too, and needs no history.
  shell(R"(
    export GIT_DIR="$PWD/weft.git" GIT_CONFIG_GLOBAL=/dev/null
    git init --quiet --bare --initial-branch=main
    git -C "$1" --work-tree=. add .
    git -C "$1" --work-tree=. -c user.name=test -c user.email=test@localhost commit --quiet --message=Snapshot
  )",
        {project().source_dir});
  require_ok(cmake({"-S", sources, "-B", build, "-G", "Ninja", "-DWEFT_UNITY=ON",
                    "-DWEFT_URL=file://" + (root.path() / "weft.git").string()}));

  for (const auto& unit : nlohmann::json::parse(read_file(build / "compile_commands.json"))) {
    const auto command = unit.at("command").get<std::string>();
    if (unit.at("file").get<std::string>().starts_with(sources.string())) {
      CHECK_THAT(command, ContainsSubstring("-fstack-clash-protection"));
      CHECK_THAT(command, !ContainsSubstring(" -O2") && !ContainsSubstring(" -Wall"));
    } else {
      CHECK_THAT(command, ContainsSubstring("/weft.dir/") && ContainsSubstring(" -O2"));
    }
  }

  // A build type with no flags compiles in a fraction of the time.
  require_ok(cmake({"-S", sources, "-B", build, "-DCMAKE_BUILD_TYPE=None"}));
  require_ok(cmake({"--build", build, "--parallel", "2"}));
  check_consumers(build);
}

// Compile time follows the amount of text, which unlike time does not depend on the machine's load.
TEST_CASE_METHOD(Outside, "the header is light beside the standard library's") {
  const auto preprocessed_size = [this](const std::string& headers) {
    return shell(R"(printf '#include <%s>\n' $1 | "$CXX" -std=c++20 -I "$2" -E -P -x c++ -)",
                 {headers, project().source_dir / "include"})
        .size();
  };
  CHECK(preprocessed_size("weft/weft.hpp") < preprocessed_size("chrono functional memory string vector") * 3 / 2);
}

}  // namespace weft::test
