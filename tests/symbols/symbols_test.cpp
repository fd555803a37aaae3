#include "base/symbols.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <filesystem>
#include <fstream>
#include <future>
#include <regex>

#include "base/frame_origin.hpp"
#include "base/traceback.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/files.hpp"
#include "tests/support/process.hpp"
#include "tests/support/project.hpp"
#include "tests/support/shown.hpp"
#include "tests/support/tools.hpp"
#include "tests/symbols/suspended.hpp"

namespace weft::test {
namespace {

namespace fs = std::filesystem;
using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::EndsWith;
using Names = std::vector<std::string>;

// The frames inside one build of fixture/library.cpp, while it calls back.
PcList stack_in(const std::string& path) {
  static PcList pcs;
  void* library = dlopen(path.c_str(), RTLD_NOW);
  REQUIRE(library != nullptr);
  reinterpret_cast<void (*)(void (*)())>(dlsym(library, "open_shop"))([] { pcs = collect_pcs(base::unwind_here); });
  std::erase_if(pcs, [&](std::uintptr_t pc) {
    Dl_info info{};
    return dladdr(reinterpret_cast<void*>(pc), &info) == 0 || path != info.dli_fname;
  });
  return pcs;
}

PcList stack_in_build(const std::string& build) { return stack_in(program_path(build + ".so")); }

int line_marked(const std::string& mark) {
  std::ifstream source(project().source_dir / "tests/symbols/fixture/library.cpp");
  std::string text;
  for (int line = 1; std::getline(source, text); ++line) {
    if (text.ends_with("// " + mark)) return line;
  }
  return -1;
}

std::string lambda_name() { return fmt::format("shop::serve::{{lambda:{}}}", line_marked("serve")); }

Names names_of(base::Pcs pcs, base::FrameOptions options = {}) {
  Names names;
  for (const Frame& frame : base::stack_frames(pcs, options)) names.push_back(frame.function);
  return names;
}

std::vector<int> fixture_lines(base::Pcs pcs) {
  std::vector<int> lines;
  for (const Frame& frame : base::stack_frames(pcs)) {
    if (frame.file.ends_with("tests/symbols/fixture/library.cpp")) lines.push_back(frame.line);
  }
  return lines;
}

std::vector<int> marked_lines() {
  return {line_marked("ring"), line_marked("lambda"), line_marked("serve"), line_marked("open")};
}

std::string text_of(const base::Traceback& goroutine, base::FrameOptions options = {}) {
  std::string text;
  base::write_traceback([&](std::string_view piece) { text += piece; }, goroutine, options);
  return text;
}

// A private copy of a build, which a test may change.
struct Copy {
  TempDir folder;
  std::string path;

  Copy(const std::string& build, const std::string& name)
      : path(folder.write(name, read_file(program_path(build + ".so")))) {}
};

}  // namespace

TEST_CASE("every frame has its name and line, inlined or not") {
  const std::string build = GENERATE("O0", "O2", "lto", "dwarf4");
  INFO(build);
  const PcList pcs = stack_in_build(build);
  CHECK(names_of(pcs, {.hide_runtime = false}) == Names{"weft::detail::start", "weft::Pipe::send", "shop::Till::ring",
                                                        lambda_name(), "weft::detail::start", "weft::launch",
                                                        "shop::serve", "open_shop"});
  CHECK(names_of(pcs) ==
        Names{"weft::Pipe::send", "shop::Till::ring", lambda_name(), "weft::launch", "shop::serve", "open_shop"});
  CHECK(fixture_lines(pcs) == marked_lines());
  CHECK(base::user_frame(pcs).function == "shop::Till::ring");
}

TEST_CASE("minimal debug information still gives the user's lines") {
  const PcList pcs = stack_in_build("minimal");
  CHECK(fixture_lines(pcs) == marked_lines());
  CHECK(base::user_frame(pcs).line == line_marked("ring"));
}

TEST_CASE("without debug information, names come from the symbol table") {
  const PcList pcs = stack_in_build("no_debug");
  CHECK(names_of(pcs) ==
        Names{"weft::Pipe::send", "shop::serve::{lambda}", "weft::launch", "shop::serve", "open_shop"});
  CHECK(base::user_frame(pcs) == Frame{"shop::serve::{lambda}", "", 0});
}

TEST_CASE("code without a name is known by its file and offset") {
  const Names names = names_of(stack_in_build("stripped"));
  CHECK(std::ranges::any_of(names, [](const std::string& name) { return name.starts_with("stripped.so+0x"); }));
  CHECK(names.back() == "open_shop");
  CHECK(base::symbolize(0x10).frames.at(0).function == "0x10");
  CHECK(base::user_frame({}) == Frame{});
}

TEST_CASE("debug information is found beside a stripped file") {
  const Copy library("O2", "detached.so");
  const std::string debug = library.path + ".debug";
  REQUIRE(shown(run_command("objcopy", {.args = {"--only-keep-debug", library.path, debug}})).ok());
  REQUIRE(shown(run_command("objcopy", {.args = {"--strip-all", "--add-gnu-debuglink=" + debug, library.path}})).ok());
  CHECK(fixture_lines(stack_in(library.path)) == marked_lines());
}

TEST_CASE("a library replaced since it was loaded gives no wrong names") {
  const Copy library("O0", "upgraded.so");
  const PcList pcs = stack_in(library.path);
  fs::remove(library.path);
  fs::copy_file(program_path("O2.so"), library.path);
  REQUIRE_FALSE(pcs.empty());
  for (const std::string& name : names_of(pcs)) CHECK_THAT(name, ContainsSubstring("upgraded.so+0x"));
}

TEST_CASE("the C library and weft are told from the user") {
  const auto origin = [](auto* function) {
    return base::symbolize(reinterpret_cast<std::uintptr_t>(function)).frames.back().origin;
  };
  CHECK(origin(static_cast<char*>(dlsym(RTLD_NEXT, "getpid"))) == base::Origin::kSystem);
  CHECK(origin(&line_marked) == base::Origin::kUser);

  Coroutine coroutine;
  coroutine.start([] {});
  const PcList pcs = pcs_of(coroutine.context());
  CHECK(base::symbolize(pcs.back()).frames.back().origin == base::Origin::kWeftInternal);
  CHECK(names_of({&pcs.back(), 1}) == Names{"weft_context_entry"});  // Shown, since nothing else would be.
}

TEST_CASE("a frame's origin follows from its name and file together") {
  using base::Origin;
  const auto origin = [](const std::string& function, const std::string& file, const base::SourceFrame* outer = {}) {
    return base::origin_of({function, file, 1}, outer, "/bin/app");
  };
  CHECK(origin("weft::Mutex::lock", "/src/weft/rt/sync/mutex.cpp") == Origin::kWeftApi);
  CHECK(origin("weft::net::Conn::read", "") == Origin::kWeftApi);
  CHECK(origin("weft::rt::park", "rt/park.cpp") == Origin::kWeftInternal);
  CHECK(origin("weft::go::{lambda:9}", "/usr/include/weft/rt/go.hpp") == Origin::kWeftInternal);
  CHECK(origin("fmt::format", "/usr/include/fmt/format.h") == Origin::kSystem);
  CHECK(origin("std::mutex::lock", "") == Origin::kSystem);
  CHECK(origin("operator()", "/usr/include/c++/12/bits/std_function.h") == Origin::kSystem);
  CHECK(origin("weft::rt::body", "/src/weft/tests/rt/go_test.cpp") == Origin::kUser);

  const base::SourceFrame park{{"weft::rt::park", "/src/weft/rt/park.cpp", 1}, "", 1, Origin::kWeftInternal};
  CHECK(origin("helper", "/src/weft/base/lock.hpp", &park) == Origin::kWeftInternal);
  CHECK(origin("helper", "/src/base/lock.hpp", &park) == Origin::kUser);
}

TEST_CASE("threads that look up the same new addresses get the same symbols") {
  const Copy library("O2", "shared.so");
  const PcList pcs = stack_in(library.path);
  std::vector<std::future<const base::Symbol*>> lookups;
  for (std::size_t i = 0; i < 4 * pcs.size(); ++i) {
    lookups.push_back(std::async(std::launch::async, [pc = pcs[i % pcs.size()]] { return &base::symbolize(pc); }));
  }
  for (std::size_t i = 0; i < lookups.size(); ++i) CHECK(lookups[i].get() == &base::symbolize(pcs[i % pcs.size()]));
}

TEST_CASE("a traceback has Go's form") {
  const PcList pcs = stack_in_build("O0");
  const std::string text = text_of({.id = 7,
                                    .state = "chan send",
                                    .minutes_waiting = 2,
                                    .locked_to_thread = true,
                                    .pcs = base::Pcs(pcs).first(3),
                                    .creator_pc = pcs.back(),
                                    .parent_id = 1});
  const std::string plain = std::regex_replace(text, std::regex(R"(\t.*/|(\+0x)[0-9a-f]+|(hpp:)\d+)"), "$1$2");
  CHECK(plain == fmt::format("goroutine 7 [chan send, 2 minutes, locked to thread]:\n"
                             "weft::Pipe::send(...)\nstand_in.hpp: +0x\n"
                             "shop::Till::ring(...)\nlibrary.cpp:{}\n"
                             "{}(...)\nlibrary.cpp:{} +0x\n"
                             "created by open_shop in goroutine 1\nlibrary.cpp:{} +0x\n",
                             line_marked("ring"), lambda_name(), line_marked("lambda"), line_marked("open")));

  CHECK(text_of({.id = 1, .state = "running"}) == "goroutine 1 [running]:\n");
  CHECK_THAT(text_of({.creator_pc = 0x10}), EndsWith("created by 0x10\n\t?:0\n"));
  CHECK_THAT(text_of({.pcs = PcList(base::kMaxStackDepth + 1, 0x10)}), EndsWith("...additional frames elided...\n"));
}

TEST_CASE("a file's name cannot add lines to a traceback") {
  const Copy library("stripped", "a\ngoroutine 9 \x1b\xff.so");
  CHECK_THAT(text_of({.pcs = stack_in(library.path)}), ContainsSubstring(R"(a\x0agoroutine 9 \x1b\xff.so+0x)"));
}

TEST_CASE("a crash is traced from a small signal stack") {
  LEAVE_OUT_IF(has_tool(), "the program replaces operator new, and allocates in a signal handler");
  const ProcessResult result = run_program("dying");
  INFO(result);
  CHECK(result.ok());
  CHECK_THAT(result.out, ContainsSubstring("\nstumble(...)\n") && ContainsSubstring("dying.cpp:"));
}

TEST_CASE("a crash is still traced, by address, when the heap is unusable") {
  LEAVE_OUT_IF(has_tool(), "the program replaces operator new, and allocates in a signal handler");
  const ProcessResult result = run_program("dying", {.args = {"broken-heap"}});
  INFO(result);
  CHECK(result.ok());
  CHECK_THAT(result.out, ContainsSubstring("[running]:\n0x"));
}

}  // namespace weft::test
