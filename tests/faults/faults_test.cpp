// What weft does when the kernel refuses it something. programs/ordeal.cpp checks that no result is wrong, and that
// nothing is called leaked.
#include <fstream>
#include <sstream>
#include <weft/weft.hpp>

#include "tests/support/catch.hpp"
#include "tests/support/process.hpp"
#include "tests/support/shown.hpp"
#include "tests/support/tools.hpp"

namespace weft::test {
namespace {

using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::StartsWith;

// Empty if the fault cannot be caused here.
std::optional<ProcessResult> ordeal(std::vector<std::string> args, const std::string& setting = "GOMAXPROCS=2") {
  if (has_sanitizer()) {
    WARN("left out: the sanitizer would be the first to run short");
    return std::nullopt;
  }
  const std::string fault = args[0];
  ProcessResult result =
      run_program("ordeal", {.args = std::move(args), .env = {"GOMAXPROCS=2", "GOTRACEBACK=none", setting}});
  if (result.exit_code != 77) return result;
  WARN(fault << ": " << result.err);
  return std::nullopt;
}

// Each job has worked or has named the cause, and all work again afterwards.
void check_carried_on(const ProcessResult& result, const std::string& cause) {
  CHECK(result.ok());
  std::istringstream lines(result.out);
  bool is_relieved = false;
  for (std::string line; std::getline(lines, line);) {
    is_relieved |= line == "relieved";
    if (line == "relieved" || line.ends_with(": ok")) continue;
    CAPTURE(line);
    CHECK_FALSE(is_relieved);
    CHECK((line.find(cause) != std::string::npos || line.ends_with("std::bad_alloc") || line.starts_with("symbols:") ||
           line.ends_with("Cannot allocate memory")));
  }
}

void check_died(const ProcessResult& result, const std::string& cause) {
  INFO(result);
  CHECK(result.exit_code == 2);
  CHECK_THAT(result.err, (StartsWith("fatal error: ") || StartsWith("panic: ")) && ContainsSubstring(cause));
}

TEST_CASE("short of memory or mappings, jobs throw or the process ends, naming the limits") {
  const auto [fault, spare] = GENERATE(table<std::string, int>({{"addresses", 0},
                                                                {"addresses", 20'000},
                                                                {"addresses", 100'000},
                                                                {"data", 0},
                                                                {"data", 40'000},
                                                                {"mappings", 2},
                                                                {"mappings", 12},
                                                                {"mappings", 30},
                                                                {"mappings", 46}}));
  const std::string start = GENERATE("cold", "warm");
  const auto result = ordeal({fault, std::to_string(spare), start});
  if (!result) return;
  INFO(fault << ' ' << spare << ' ' << start << ": " << *result);
  (result->ok() ? check_carried_on : check_died)(*result, "-v -d`");
}

TEST_CASE("a thread that cannot have its signal stack or its records is done without") {
  const auto [fault, spare] = GENERATE(table<std::string, int>({{"mappings", 2}, {"addresses", 9'000}}));
  const auto result =
      ordeal({fault, std::to_string(spare), "warm", "blocking"}, "GOMAXPROCS=1");  // A second P would want stacks.
  if (!result) return;
  INFO(*result);
  CHECK(result->out == "blocking: ok\nrelieved\nblocking: ok\n");
}

TEST_CASE("with no memory left, a panic still says what it is") {
  if (const auto result = ordeal({"addresses", "0", "warm", "panic"}, "GOTRACEBACK=single"))
    check_died(*result, "out of memory");
}

TEST_CASE("short of descriptors, jobs fail by name, and functions have their names again afterwards") {
  const auto result = ordeal({"descriptors", GENERATE("0", "1", "2"), "warm"});
  if (!result) return;
  INFO(*result);
  check_carried_on(*result, "Too many open files");
  CHECK_THAT(result->out,
             ContainsSubstring("leaks: ok\nsymbols:") && ContainsSubstring("profiles: ok\ntrace: ok\ncpu: weft"));
}

TEST_CASE("with no descriptor, the runtime cannot start, and a name is not called unknown") {
  if (const auto result = ordeal({"descriptors", "1", "cold"})) check_died(*result, "Too many open files");
  if (const auto result = ordeal({"descriptors", "0", "warm", "lookup"}))
    CHECK_THAT(shown(*result).out, ContainsSubstring("Too many open files"));
}

TEST_CASE("the debug server keeps a caller waiting until there is a descriptor, and turns it away with no thread") {
  if (const auto result = ordeal({"descriptors", "0", "warm", "caller"}))
    CHECK_THAT(shown(*result).out, StartsWith("HTTP/1.1 200 "));
  if (const auto result = ordeal({"threads", "0", "warm", "caller"}))
    CHECK_THAT(shown(*result).out, StartsWith("HTTP/1.1 503 ") && ContainsSubstring("ulimit -u"));
}

TEST_CASE("the debug server outlives the failure of each allocation that a request makes") {
  LEAVE_OUT_IF(has_tool(), "it replaces operator new");
  const ProcessResult result = run_program("starved_server", {});
  INFO(result);
  CHECK(result.ok());
}

TEST_CASE("with no more threads, those that there are do all the work") {
  const auto result = ordeal({"threads", "0", "warm"});
  if (!result) return;
  INFO(*result);
  check_carried_on(*result, "ulimit -u");
  CHECK_THAT(result->out, StartsWith("goroutines: ok\nheap: ok\nblocking: ok\nnet: ok\nleaks: ok\n") &&
                              ContainsSubstring("profiles: ok\ntrace: ok\ncpu: weft"));
  check_died(ordeal({"threads", "0", "cold"}).value(), "ulimit -u");
}

TEST_CASE("goroutines that can get no thread at all end the process") {
  if (const auto result = ordeal({"threads", "0", "idle", "goroutines"})) check_died(*result, "ulimit -u");
}

TEST_CASE("an old kernel does as well, and a /proc that is closed or blank proves no leak") {
  const std::string fault = GENERATE("old-kernel", "blank-proc", "files");
  const auto result = ordeal({fault, "0", "cold"});
  if (!result) return;
  INFO(fault << ": " << *result);
  check_carried_on(*result, fault == "files" ? "Permission denied" : "nothing may fail");
}

TEST_CASE("a kernel without guard regions still catches an overflow") {
  const auto result = ordeal({"old-kernel", "0", "cold", "overflow"});
  if (result) CHECK_THAT(shown(*result).err, ContainsSubstring("fatal error: stack overflow"));
}

TEST_CASE("a filter that refuses membarrier's barrier alone ends the process, and is named") {
  if (const auto result = ordeal({"barrier", "0", "idle", "fence"})) check_died(*result, "seccomp");
}

TEST_CASE("a full disk is an error that says so, and the next write is whole") {
  const auto check = [](FunctionRef<void(std::ostream&)> write) {
    std::ofstream full("/dev/full");
    CHECK_THROWS_WITH(write(full), ContainsSubstring("No space left on device"));
    std::ostringstream room;
    write(room);
    CHECK(room.tellp() > 0);
  };
  const Trace trace;
  const CpuProfile cpu;
  run([] {});
  check([&](std::ostream& out) { trace.write(out); });
  check([&](std::ostream& out) { cpu.write(out); });
  check(write_prometheus);
  check(write_debug_page);
  for (const ProfileInfo& profile : profiles()) {
    for (const int debug : {0, 1}) check([&](std::ostream& out) { write_profile(profile.name, out, debug); });
  }
  for (const LeakFormat format : {LeakFormat::kText, LeakFormat::kJson, LeakFormat::kPprof, LeakFormat::kGraphviz})
    check([&](std::ostream& out) { write_leaks(find_leaks(), out, format); });
}

}  // namespace
}  // namespace weft::test
