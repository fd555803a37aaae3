// The C interface is tested from C, by the programs in fixtures/.
#include <weft/weft.h>

#include <stdexcept>
#include <weft/weft.hpp>

#include "tests/support/catch.hpp"
#include "tests/support/files.hpp"
#include "tests/support/process.hpp"
#include "tests/support/project.hpp"
#include "tests/support/shown.hpp"
#include "tests/support/tools.hpp"

namespace weft::test {
namespace {

using Catch::Matchers::ContainsSubstring;

const std::string kChecked = "GODEBUG=clobberfree=1,gccheckmark=1";

void passes(const std::string& scenario, const std::string& where, const std::string& debug = kChecked) {
  for (const std::string procs : {"1", "4"}) {
    const ProcessResult result =
        run_program("capi_scenario", {.args = {scenario, where}, .env = {"GOMAXPROCS=" + procs, debug}});
    INFO(scenario << " in a " << where << " at GOMAXPROCS=" << procs << ": " << result);
    CHECK(result.ok());
  }
}

ProcessResult twine(std::vector<std::string> args, std::vector<std::string> env = {kChecked}) {
  return run_command(project().build_dir / "examples/twine/twine", {.args = std::move(args), .env = std::move(env)});
}

std::string example(const std::string& name) { return project().source_dir / "examples/twine/scripts" / name; }

}  // namespace

TEST_CASE("the C interface works from goroutines and from plain threads") {
  const std::string scenario = GENERATE("channels", "errors", "sync", "contexts", "diagnostics", "shuffle");
  passes(scenario, GENERATE("goroutine", "thread"));
}

TEST_CASE("C's inline barrier loses nothing") { passes("shuffle", "goroutine", "GODEBUG=clobberfree=1"); }

TEST_CASE("an encoded pointer that moves behind the marker survives") {
  passes("overtaking", "thread", "GODEBUG=clobberfree=1");
}

TEST_CASE("a C host's objects live exactly as long as they should") {
  passes(GENERATE("layouts", "finalizers", "holding"), "thread");
}

TEST_CASE("a guest's tagged and encoded pointers cause no false leak") { passes("tagged", "thread"); }

TEST_CASE("weft stops, leaves no thread or handler, and starts again") { passes("restart", "thread"); }

TEST_CASE("WEFT_DEBUG_ADDR's server stops and starts with the runtime") {
  const ProcessResult result =
      run_program("capi_scenario", {.args = {"restart", "thread"}, .env = {"WEFT_DEBUG_ADDR=0"}});
  INFO(result);
  CHECK(result.ok());
  CHECK(std::count(result.err.begin(), result.err.end(), '\n') >= 10);  // Each start gives its address.
}

TEST_CASE("weft does not stop under a DebugServer") {
  const DebugServer server("0");
  CHECK(weft_stop(WEFT_FOREVER) == WEFT_BUSY);
  CHECK_THAT(weft_error_message(), ContainsSubstring("DebugServer"));
}

TEST_CASE("a channel wakes the host's event loop") { passes("event-loop", "thread"); }

TEST_CASE("a store where the collector does not look is fatal") {
  const ProcessResult result = run_program("capi_scenario", {.args = {"global"}});
  INFO(result);
  CHECK(result.exit_code == 2);
  CHECK_THAT(result.err, ContainsSubstring("keep the pointer in a weft_root"));
}

TEST_CASE("no exception crosses the C interface") {
  CHECK(weft_run([](void*) { throw std::runtime_error("from a callback"); }, nullptr) == WEFT_FAILED);
  CHECK(std::string(weft_error_message()) == "from a callback");
  CHECK(weft_blocking([](void*) { throw 1; }, nullptr) == WEFT_FAILED);
}

TEST_CASE("two plug-ins share one runtime and one channel, and may be closed") {
  const ProcessResult result = run_program(
      "capi_plugin_host", {.args = {program_path("libcapi_producer.so"), program_path("libcapi_consumer.so")}});
  INFO(result);
  CHECK(result.ok());
  CHECK(result.out == "5050\n5050\n");
}

TEST_CASE("Python's ctypes drives weft") {
  LEAVE_OUT_IF(has_sanitizer(), "Python is not built with the sanitizer");
  const ProcessResult result = run_command("python3", {.args = {"-c", R"(
import ctypes, os, select, sys
from ctypes import byref, c_int, c_int64, c_size_t, c_void_p

weft = ctypes.CDLL(sys.argv[1])
weft.weft_chan_new_pollable.restype = weft.weft_alloc.restype = c_void_p
weft.weft_error_message.restype = ctypes.c_char_p
descriptor, number = c_int(), c_int64()
chan = c_void_p(weft.weft_chan_new_pollable(c_size_t(8), c_size_t(1), byref(descriptor)))

# A goroutine that is all C closes the channel, and so wakes the loop.
assert weft.weft_send(chan, byref(c_int64(42))) == 0 and weft.weft_go(weft.weft_close, chan) == 0
while select.select([descriptor.value], [], [], 30)[0] and weft.weft_recv(chan, byref(number)) == 0:
    print(number.value)
assert weft.weft_close(chan) != 0
print(weft.weft_error_message().decode())

block = c_void_p(weft.weft_alloc(c_size_t(16)))
weft.weft_store(block, chan)
assert weft.weft_collect() == 0 and c_void_p.from_address(block.value).value == chan.value
assert weft.weft_stop(c_int64(-1)) == 0
print(len(os.listdir("/proc/self/task")))
)",
                                                                program_path("libweft.so")}});
  INFO(result);
  CHECK(result.ok());
  CHECK(result.out == "42\nweft: close of closed channel\n1\n");
}

TEST_CASE("twine runs closures, lists, goroutines and select") {
  const ProcessResult result = twine(
      {example("primes.tw")}, {GENERATE(as<std::string>(), "GOMAXPROCS=1", "GOMAXPROCS=4"), kChecked + ",gcstress=1"});
  INFO(result);
  CHECK(result.ok());
  CHECK(result.out == "(2 3 5 7 11 13 17 19 23 29 31 37 41 43 47)\n");
}

TEST_CASE("a leaking script gets a report with its own lines") {
  const ProcessResult result = twine({example("leak.tw")});
  INFO(result);
  CHECK(result.exit_code == 3);
  CHECK(result.out == "answered\n");
  for (const char* part : {"replica", "leak.tw:4", "fastest", "leak.tw:7"})
    CHECK_THAT(result.err, ContainsSubstring(part));
  CHECK_THAT(result.err, !ContainsSubstring("eval.c"));
}

TEST_CASE("the assist profile names the script's function and line") {
  const TempDir folder;
  const ProcessResult result = twine({folder.write("hoard.tw", R"((def (hoard n kept)
                                        (while (< 0 n) (set n (- n 1)) (set kept (cons n kept))))
                                      (hoard 200000 nil))"),
                                      "assist"},
                                     {"GOMAXPROCS=1", "GOGC=20"});
  INFO(result);
  CHECK(result.ok());
  CHECK_THAT(result.out, ContainsSubstring("\thoard") && ContainsSubstring("hoard.tw:2"));
}

TEST_CASE("even a short script's profiles show its lines") {
  CHECK_THAT(shown(twine({example("primes.tw"), GENERATE("allocs", "block")})).out, ContainsSubstring("primes.tw:"));
}

TEST_CASE("twine names the line of a script's mistake") {
  const auto [script, message] = GENERATE(table<std::string, std::string>({
      {"\n(print x)", ":2: x is not defined"},
      {"(+ 1\n(+ 2 nil))", ":2: expected an integer, not nil"},
      {"(print\n1", ":1: this ( is never closed"},
      {"(def (f) (f))\n(f)", ":1: forms nest more than"},
      {"(def c (chan 1))\n(close c)\n(send c 1)", ":3: weft: send on closed channel"},
      {"(* 4611686018427387903 4)", ":1: integer overflow"},
  }));
  const TempDir folder;
  const ProcessResult result = twine({folder.write("bad.tw", script)});
  INFO(result);
  CHECK(result.exit_code == 1);
  CHECK_THAT(result.err, ContainsSubstring("bad.tw" + message));
}

}  // namespace weft::test
