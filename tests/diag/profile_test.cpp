#include "diag/profile.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <sstream>

#include "base/context.hpp"
#include "base/unwind.hpp"
#include "tests/diag/go_pprof.hpp"
#include "tests/support/catch.hpp"

namespace {

using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::StartsWith;
using weft::diag::Profile;
using weft::test::go_pprof;
using weft::test::have_go;
using PcList = std::vector<std::uintptr_t>;

// The caller's stack, beneath frames of weft's own.
[[gnu::always_inline]] inline void capture(PcList& pcs) {
  pcs.resize(weft::base::kMaxStackDepth);
  weft::base::with_saved_context(
      [](void* context, void* arg) {
        auto& list = *static_cast<PcList*>(arg);
        list.resize(weft::base::unwind_suspended(context, list));
      },
      &pcs);
}

constexpr int kBakeLine = __LINE__ + 3;
[[gnu::noinline]] PcList bake() {
  PcList pcs;
  capture(pcs);
  return pcs;
}

[[gnu::noinline]] PcList brew() {
  PcList pcs(weft::base::kMaxStackDepth);
  pcs.resize(weft::base::unwind_here(pcs));
  return pcs;
}

Profile kitchen() {
  Profile profile = weft::diag::count_profile("goroutineleak");
  const PcList baking = bake();
  profile.samples = {{brew(), {2}, {{"table", "9"}, {"guest", "a"}}}, {baking, {1}}, {baking, {4}}};
  return profile;
}

std::string written(void (*write)(const Profile&, std::ostream&), const Profile& profile) {
  std::ostringstream out;
  write(profile, out);
  return out.str();
}

// With single spaces, to match columns.
std::string pprof(const Profile& profile, const std::vector<std::string>& args) {
  weft::test::ProcessResult result = go_pprof(written(weft::diag::write_pprof, profile), args);
  CHECK(result.err.empty());
  std::string& text = result.out;
  text.erase(std::unique(text.begin(), text.end(), [](char a, char b) { return a == ' ' && b == ' '; }), text.end());
  return text;
}

}  // namespace

TEST_CASE("pprof reads counts, inlined frames and lines") {
  if (!have_go()) return;
  const std::string top = pprof(kitchen(), {"-top"});
  CHECK_THAT(top, StartsWith("File: diag_test\n") && ContainsSubstring("Type: goroutineleak\n"));
  CHECK_THAT(top,
             ContainsSubstring("cum%\n 5 71.43% 71.43% 5 71.43% capture (inline)\n 2 28.57% 100% 2 28.57% brew\n"));
  CHECK_THAT(pprof(kitchen(), {"-top", "-lines", "-symbolize=none"}),
             ContainsSubstring(fmt::format("tests/diag/profile_test.cpp:{}\n", kBakeLine)));
}

TEST_CASE("pprof reads several sample types, the period and numeric labels") {
  if (!have_go()) return;
  const Profile profile{.sample_types = {{"inuse_space", "bytes"}, {"inuse_objects", "count"}},
                        .default_sample_type = "inuse_space",
                        .period_type = {"space", "bytes"},
                        .period = 4096,
                        .duration = std::chrono::seconds(3),
                        .comments = {"a comment"},
                        .samples = {{brew(), {96, -2}, {{"bytes", 48}}}, {{0x10}, {1, 1}}, {{}, {5, 5}}}};
  const std::string raw = pprof(profile, {"-raw"});
  for (const char* part :
       {"Comment: a comment", "PeriodType: space bytes", "Period: 4096", "Duration: 3s",
        "inuse_space/bytes[dflt] inuse_objects/count", " 96 -2: ", "bytes:[48", "[FN][FL][LN][IN]"}) {
    CHECK_THAT(raw, ContainsSubstring(part));
  }
}

TEST_CASE("pprof reads an empty profile, and the text form") {
  if (!have_go()) return;
  CHECK_THAT(go_pprof(written(weft::diag::write_pprof, weft::diag::count_profile("goroutine")), {"-top"}).out,
             ContainsSubstring("of 0 total"));
  CHECK_THAT(go_pprof(written(weft::diag::write_count_text, kitchen()), {"-top", "-symbolize=none"}).out,
             ContainsSubstring("of 7 total"));
}

TEST_CASE("the text form merges equal samples and puts the largest first") {
  const std::string text = written(weft::diag::write_count_text, kitchen());
  CHECK_THAT(text, StartsWith("goroutineleak profile: total 7\n5 @ 0x"));
  CHECK_THAT(text, ContainsSubstring("\tbake+0x") && ContainsSubstring(fmt::format("_test.cpp:{}\n", kBakeLine)));
  CHECK_THAT(text, ContainsSubstring("\n\n2 @ 0x"));
  CHECK_THAT(text, ContainsSubstring("\n# labels: {\"guest\":\"a\", \"table\":\"9\"}\n#\t0x"));
}

TEST_CASE("odd labels stay text") {
  Profile profile = weft::diag::count_profile("goroutine");
  profile.samples = {{{0x10}, {1}, {{"k\"}", "<b>é\\\n9 @ 0x1\x1b\xff"}}}};
  CHECK(written(weft::diag::write_count_text, profile) ==
        "goroutine profile: total 1\n1 @ 0x11\n"
        R"(# labels: {"k\"}":"<b>é\\\x0a9 @ 0x1\x1b\xff"})"
        "\n#\t0x10\t0x10+0x0\t?:0\n\n");
  if (!have_go()) return;
  CHECK_THAT(pprof(profile, {"-raw"}), ContainsSubstring("k\"}:[<b>é\\\n9 @ 0x1\x1b\\xff]"));
}

TEST_CASE("a failed stream or a malformed profile is an error") {
  const auto write = GENERATE(&weft::diag::write_pprof, &weft::diag::write_count_text);
  std::ofstream full("/dev/full");
  std::ofstream unopened;
  CHECK_THROWS_AS(write(kitchen(), full), std::ios_base::failure);
  CHECK_THROWS_AS(write(kitchen(), unopened), std::ios_base::failure);

  Profile profile = kitchen();
  profile.samples[1].values.clear();
  CHECK_THROWS_WITH(written(write, profile), ContainsSubstring("0 values, but its profile has 1 sample types"));
  CHECK_THROWS_AS(written(write, {}), std::invalid_argument);
}
