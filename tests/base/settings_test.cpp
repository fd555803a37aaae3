#include "base/settings.hpp"

#include <stdexcept>
#include <string>
#include <string_view>

#include "tests/support/catch.hpp"
#include "tests/support/process.hpp"
#include "tests/support/shown.hpp"

namespace weft::base {
namespace {

using Catch::Matchers::ContainsSubstring;

Settings parse(std::string_view variable, const char* value) {
  return parse_settings([&](const char* name) { return variable == name ? value : nullptr; });
}

void check_refused(const std::string& variable, std::initializer_list<const char*> values, const std::string& cause) {
  for (const char* value : values) {
    CAPTURE(variable, value);
    CHECK_THROWS_AS(parse(variable, value), std::invalid_argument);
    CHECK_THROWS_WITH(parse(variable, value), ContainsSubstring(variable + "=\"" + value + '"') &&
                                                  ContainsSubstring(cause) && ContainsSubstring("Accepted: "));
  }
}

}  // namespace

TEST_CASE("unset and blank variables give the defaults") {
  const char* const value = GENERATE(as<const char*>{}, nullptr, "", " \t\r\n");
  const Settings parsed = parse_settings([&](const char*) { return value; });
  CHECK(parsed.max_procs == 0);
  CHECK(parsed.gc_percent == 100);
  CHECK(parsed.memory_limit == SIZE_MAX);
  CHECK(parsed.stack_size == 256 * 1024);
  CHECK(parsed.traceback == TracebackLevel::kSingle);
  CHECK(parsed.debug.gctrace == 0);
}

TEST_CASE("GOMAXPROCS is a count up to 1024") {
  for (const char* eight : {"8", " 8 ", "8\r\n", "+8", "08"}) CHECK(parse("GOMAXPROCS", eight).max_procs == 8);
  CHECK(parse("GOMAXPROCS", "0").max_procs == 0);
  CHECK(parse("GOMAXPROCS", "1024").max_procs == 1024);
  check_refused("GOMAXPROCS", {"1025", "-1", "4294967297", "99999999999999999999999"}, "out of range");
  check_refused("GOMAXPROCS", {"all", "1.5", "500m", "4 8", "+", "+-0", "0x10"}, "not understood");
}

TEST_CASE("GOGC is a percentage or off") {
  for (const char* off : {"off", "OFF", " Off\r", "-1", "-200"}) CHECK(parse("GOGC", off).gc_percent == -1);
  CHECK(parse("GOGC", "0").gc_percent == 0);
  CHECK(parse("GOGC", "2147483647").gc_percent == 2147483647);
  check_refused("GOGC", {"2147483648"}, "out of range");
  check_refused("GOGC", {"on", "1e3", "1,000", "50%"}, "not understood");
}

TEST_CASE("GOMEMLIMIT takes binary units however they are typed") {
  for (const char* value :
       {"1073741824", "1073741824B", "1048576KiB", "1024MiB", "1GiB", "1gib", "1GIB", " 1 GiB\r\n", "1Gi"}) {
    CAPTURE(value);
    CHECK(parse("GOMEMLIMIT", value).memory_limit == std::size_t{1} << 30);
  }
  CHECK(parse("GOMEMLIMIT", "8388607TiB").memory_limit == std::size_t{8388607} << 40);
  CHECK(parse("GOMEMLIMIT", "0").memory_limit == 0);
  CHECK(parse("GOMEMLIMIT", "Off").memory_limit == SIZE_MAX);
  check_refused("GOMEMLIMIT", {"1GB", "1G", "1 gb"}, "write 1GiB");
  check_refused("GOMEMLIMIT", {"512m"}, "write 512MiB");
  check_refused("GOMEMLIMIT", {"8388608TiB", "9223372036854775808", "-1", "-1MiB"}, "out of range");
  check_refused("GOMEMLIMIT", {"1GiBs", "1 bit"}, "unknown unit");
  check_refused("GOMEMLIMIT", {"GiB", "1.5GiB", "1,024MiB", "1 024MiB", "1PiB", "80%"}, "not understood");
}

TEST_CASE("WEFT_STACK_SIZE is from 16 KiB to 1 GiB") {
  CHECK(parse("WEFT_STACK_SIZE", "16KiB").stack_size == kMinStackSize);
  CHECK(parse("WEFT_STACK_SIZE", "1 gib").stack_size == kMaxStackSize);
  check_refused("WEFT_STACK_SIZE", {"16383", "1073741825", "256"}, "out of range");
  check_refused("WEFT_STACK_SIZE", {"64k"}, "write 64KiB");
  check_refused("WEFT_STACK_SIZE", {"off"}, "not understood");
}

TEST_CASE("GOTRACEBACK is a name or a level") {
  const auto level = [](const char* value) { return parse("GOTRACEBACK", value).traceback; };
  for (const char* value : {"none", "0"}) CHECK(level(value) == TracebackLevel::kNone);
  for (const char* value : {"all", "1", "ALL\n"}) CHECK(level(value) == TracebackLevel::kAll);
  for (const char* value : {"system", "2", "3"}) CHECK(level(value) == TracebackLevel::kSystem);
  CHECK(level("single") == TracebackLevel::kSingle);
  CHECK(level("Crash") == TracebackLevel::kCrash);
  check_refused("GOTRACEBACK", {"everything", "-1"}, "none, single, all");
}

TEST_CASE("each GODEBUG key sets its own field") {
  const Settings::Debug debug = parse("GODEBUG",
                                      "gctrace=1,schedtrace=2,scheddetail=3,asyncpreemptoff=4,gcstoptheworld=5,"
                                      "gccheckmark=6,clobberfree=7,gcstress=8,mprotectguards=9")
                                    .debug;
  int expected = 0;
  for (const int field :
       {debug.gctrace, debug.schedtrace, debug.scheddetail, debug.asyncpreemptoff, debug.gcstoptheworld,
        debug.gccheckmark, debug.clobberfree, debug.gcstress, debug.mprotectguards}) {
    CHECK(field == ++expected);
  }
}

TEST_CASE("GODEBUG skips Go's own keys, and the last of a repeated key wins") {
  for (const char* value :
       {" GCTrace = 1 ,\r\n", ",,gctrace=1", "netdns=go+2,gctrace=1,other", "gctrace=0,gctrace=1"}) {
    CAPTURE(value);
    CHECK(parse("GODEBUG", value).debug.gctrace == 1);
  }
  CHECK(parse("GODEBUG", "gctrace=1,gctrace=").debug.gctrace == 0);
  check_refused("GODEBUG", {"gctrace"}, "write gctrace=1");
  check_refused("GODEBUG", {"gctrace=yes", "gctrace=-1", "gctrace=1 schedtrace=5", "gctrace=1;schedtrace=5"},
                "gives gctrace a value");
}

TEST_CASE("a refusal shows control characters as escapes") {
  CHECK_THROWS_WITH(parse("GOGC", "1\n2"), ContainsSubstring(R"("1\n2")"));
}

TEST_CASE("the process reads its environment, and exits on a bad value") {
  CHECK(test::shown(test::run_program("print_settings", {.env = {"GOGC=250"}})).out == "250\n");

  const test::ProcessResult bad = test::run_program("print_settings", {.env = {"GOMEMLIMIT=1GB"}});
  INFO(bad);
  CHECK(bad.exit_code == 2);
  CHECK(bad.out.empty());
  CHECK(bad.err.starts_with("weft: GOMEMLIMIT=\"1GB\""));
}

}  // namespace weft::base
