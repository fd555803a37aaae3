// Each way to get weft, tried from a project of its own with programs that must find a leak.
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

// Runs `script` in `folder` and returns what it printed. $1 and so on are `args`.
std::string shell(const fs::path& folder, const std::string& script, std::vector<std::string> args = {}) {
  args.insert(args.begin(), {"-ec", "cd \"$0\"\n" + script, folder});
  const ProcessResult result =
      run_command("sh", {.args = args, .env = {"CXX=" + project().compiler}, .time_limit = std::chrono::minutes(3)});
  require_ok(result);
  return result.out;
}

// `build` gets a folder with a copy of the consumers.
fs::path built_with_consumers(const std::string& name, void (*build)(const fs::path& root)) {
  return built(name, [&](const Folder& root) {
    fs::copy(project().source_dir / "tests/package/consumers", root.path() / "consumers", fs::copy_options::recursive);
    build(root.path());
  });
}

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

void build_with_find_package(const fs::path& root) {
  const std::string prefix = install_under(root);
  for (const char* language : {"c", "cpp"}) {
    const fs::path build = root / "build" / language;
    require_ok(cmake({"-S", root / "consumers" / language, "-B", build, prefix}));
    require_ok(cmake({"--build", build}));
    REQUIRE_THAT(read_file(build / "compile_commands.json"),
                 ContainsSubstring("-fstack-clash-protection") &&
                     !ContainsSubstring((project().source_dir / "include").string()));
  }
}

void build_with_pkg_config(const fs::path& root) {
  shell(root, R"("$1" --config "$2" -B . && dpkg-deb --extract *.deb deb && tar -xf *.tar.gz)",
        {fs::path(project().cmake).replace_filename("cpack"), project().build_dir / "CPackConfig.cmake"});
  REQUIRE_THAT(shell(root, "dpkg-deb --field *.deb"),
               ContainsSubstring("Version: " + version()) && ContainsSubstring("libmimalloc-dev"));

  const std::string script = R"sh(
    export PKG_CONFIG_PATH=$(dirname $(find "$PWD"/$1 -name weft.pc))
    $2 $(pkg-config --cflags --libs weft) -Wl,-rpath,$(pkg-config --variable=libdir weft)
    pkg-config --modversion weft
  )sh";
  REQUIRE(shell(root, script, {"deb", "cc consumers/c/leak.c -o leak_c"}) == version() + '\n');
  shell(root, script, {"weft-*/", project().compiler + " -std=c++20 consumers/cpp/leak.cpp -o leak_cpp"});
}

void build_from_git(const fs::path& root) {
  const fs::path sources = root / "consumers";
  const fs::path build = root / "build";
  // A repository of its own has the uncommitted changes too, and needs no history. It is made outside the checkout,
  // where it cannot come to hold itself.
  const TempDir server;
  shell(server.path(), R"(
    export GIT_DIR="$PWD/weft.git" GIT_CONFIG_GLOBAL=/dev/null
    git init --quiet --bare --initial-branch=main
    git -C "$1" --work-tree=. add .
    git -C "$1" --work-tree=. -c user.name=test -c user.email=test@localhost commit --quiet --message=Snapshot
  )",
        {project().source_dir});
  require_ok(cmake({"-S", sources, "-B", build, "-G", "Ninja", "-DWEFT_UNITY=ON",
                    "-DWEFT_URL=file://" + (server.path() / "weft.git").string()}));

  for (const auto& unit : nlohmann::json::parse(read_file(build / "compile_commands.json"))) {
    const auto command = unit.at("command").get<std::string>();
    if (unit.at("file").get<std::string>().starts_with(sources.string())) {
      REQUIRE_THAT(command, ContainsSubstring("-fstack-clash-protection"));
      REQUIRE_THAT(command, !ContainsSubstring(" -O2") && !ContainsSubstring(" -Wall"));
    } else {
      REQUIRE_THAT(command, ContainsSubstring("/weft.dir/") && ContainsSubstring(" -O2"));
    }
  }

  // A build type with no flags compiles in a fraction of the time.
  require_ok(cmake({"-S", sources, "-B", build, "-DCMAKE_BUILD_TYPE=None"}));
  require_ok(cmake({"--build", build, "--parallel", "2"}));
}

}  // namespace

TEST_CASE("find_package serves a C project and a C++ project") {
  check_consumers(built_with_consumers("find_package", build_with_find_package) / "build");
}

TEST_CASE("the .deb and the tarball serve pkg-config wherever they are unpacked") {
  const fs::path root = built_with_consumers("pkg_config", build_with_pkg_config);
  check_finds_leak(root / "leak_c");
  check_finds_leak(root / "leak_cpp");
}

TEST_CASE("a git URL gives the library and nothing else, to C and to C++", "[git]") {
  check_consumers(built_with_consumers("git", build_from_git) / "build");
}

// Compile time follows the amount of text, which unlike time does not depend on the machine's load.
TEST_CASE("the header is light beside the standard library's") {
  built("header", [](const Folder& root) {
    const auto preprocessed_size = [&](const std::string& headers) {
      return shell(root.path(), R"(printf '#include <%s>\n' $1 | "$CXX" -std=c++20 -I "$2" -E -P -x c++ -)",
                   {headers, project().source_dir / "include"})
          .size();
    };
    REQUIRE(preprocessed_size("weft/weft.hpp") < preprocessed_size("chrono functional memory string vector") * 3 / 2);
  });
}

}  // namespace weft::test
