// The runner behind ./dev bench, on scripts that stand in for weft and its peers.
#include <algorithm>

#include "tests/support/catch.hpp"
#include "tests/support/files.hpp"
#include "tests/support/process.hpp"
#include "tests/support/project.hpp"

namespace weft::test {
namespace {

using Catch::Matchers::ContainsSubstring;

struct Contenders {
  TempDir folder;

  // The script finds in $run how many times it has been started.
  void add(const std::string& program, const std::string& script) const {
    const std::string prologue = R"sh(#!/bin/sh
      cd "$(dirname "$0")"; basename "$0" >> log; run=$(grep -c "$(basename "$0")" log)
    )sh";
    permissions(folder.write(program, prologue + script), std::filesystem::perms::owner_all);
  }

  // The table comes back without its padding.
  [[nodiscard]] ProcessResult compare(std::vector<std::string> args) const {
    args.push_back("--programs=" + folder.path().string());
    ProcessResult result = run_command(project().build_dir / "bench/compare", {.args = args});
    const auto both_spaces = [](char a, char b) { return a == ' ' && b == ' '; };
    result.out.erase(std::unique(result.out.begin(), result.out.end(), both_spaces), result.out.end());
    return result;
  }
};

}  // namespace

TEST_CASE_METHOD(Contenders, "sides take turns, and their medians are held to the target") {
  add("weft_bench", "echo $1.time $((run * run * 10)) ns/op");
  add("go_peer", "echo $1.time 120 ns/op");
  const auto markdown = folder.path() / "table.md";
  const ProcessResult result =
      compare({"spawn", "--runs", "3", "--markdown", markdown, "--chart", folder.path() / "chart.svg"});
  CHECK(result.ok());
  CHECK_THAT(read_file(folder.path() / "chart.svg"), ContainsSubstring(">spawn.time<") && ContainsSubstring(">3.00x<"));
  CHECK_THAT(result.out,
             ContainsSubstring("| spawn.time | ns/op | 40 (10-90) | Go | 120 (120-120) | 3.00x | 3x | yes |"));
  CHECK_THAT(read_file(markdown), ContainsSubstring("40 (10-90)"));
  CHECK(read_file(folder.path() / "log") == "weft_bench\ngo_peer\nweft_bench\ngo_peer\nweft_bench\ngo_peer\n");
  CHECK_THAT(result.err, ContainsSubstring("Skipping Boehm") && ContainsSubstring("apt install libgc-dev"));
}

TEST_CASE_METHOD(Contenders, "misses are marked, against each peer and against limits") {
  add("weft_bench", "echo trees.time 1000 ms; echo parked.memory 5001 B");
  add("go_peer", "echo trees.time 2999 ms");
  add("boehm_peer", "echo trees.time 2${GC_ENABLE_INCREMENTAL:-0}00 ms");
  const std::string table = compare({"Trees", "--runs", "1"}).out;
  CHECK_THAT(table, ContainsSubstring("| Go | 2999 | 2.99x | 3x | NO |"));
  CHECK_THAT(table, ContainsSubstring("| Boehm | 2000 | 2.00x | 2x | yes |"));
  CHECK_THAT(table, ContainsSubstring("| Boehm incremental | 2100 | 2.10x | | |"));
  CHECK_THAT(table, ContainsSubstring("| 5001 | | | | at most 5000 | NO |"));
}

TEST_CASE_METHOD(Contenders, "a peer may lack a workload, but a failed run fails the comparison") {
  add("boehm_peer", "echo usage: >&2; exit 2");
  add("weft_bench", "echo $1.time 1 ns/op");
  CHECK(compare({"spawn"}).ok());

  add("go_peer", "echo panic: wrong sum >&2; exit 2");
  const auto markdown = folder.write("table.md", "the last good table");
  const ProcessResult result = compare({"spawn", "--markdown", markdown});
  CHECK_FALSE(result.ok());
  CHECK_THAT(result.err, ContainsSubstring("Go failed at spawn") && ContainsSubstring("wrong sum"));
  CHECK(read_file(markdown) == "the last good table");
}

TEST_CASE_METHOD(Contenders, "no peer is given what weft has refused") {
  add("weft_bench", GENERATE("echo does not hold: SIZE is a power of ten >&2; exit 1", "echo usage: >&2; exit 2"));
  add("go_peer", "echo $1.time 1 ns/op");
  const ProcessResult result = compare({"skynet", "--size", "5000"});
  INFO(result);
  CHECK_FALSE(result.ok());
  CHECK_THAT(result.err, ContainsSubstring("weft failed at skynet"));
  CHECK(read_file(folder.path() / "log") == "weft_bench\n");
}

TEST_CASE_METHOD(Contenders, "the grid gives both sides each size and GOMAXPROCS") {
  add("weft_bench", "echo $1.time 10000 ns/op");
  add("go_peer", "echo $1.time $(($2 * GOMAXPROCS)) ns/op");
  CHECK_THAT(compare({"wide", "--grid", "--runs", "1"}).out,
             ContainsSubstring("| wide | 3000, 3000000 | 0.30x | 0.60x | 2.40x | 300.00x | 600.00x | 2400.00x |"));
  CHECK_THAT(compare({"spawn", "--grid"}).err, ContainsSubstring("from words to http"));
}

TEST_CASE_METHOD(Contenders, "bad arguments are refused by name") {
  CHECK_THAT(compare({"spwan"}).err, ContainsSubstring("spwan") && ContainsSubstring("pingpong"));
  CHECK_THAT(compare({"--runs", "0"}).err, ContainsSubstring("--runs"));
  CHECK_THAT(compare({"--size", "1000"}).err, ContainsSubstring("requires NAME"));
}

}  // namespace weft::test
