// The heap, allocs and assist profiles, and the table that holds their samples.
#include <algorithm>
#include <array>

#include "base/sample_table.hpp"
#include "tests/profiles/support.hpp"
#include "tests/support/procs.hpp"

using namespace std::chrono_literals;
using namespace weft::test;

namespace planted {

template <std::size_t Bytes>
struct Blob {
  std::array<char, Bytes> bytes;
};

struct Link {
  weft::Ptr<Link> next;
  std::array<char, 56> padding{};
};

[[gnu::noinline]] void even_turn() { weft::make<Blob<32>>(); }
[[gnu::noinline]] void odd_turn() { weft::make<Blob<32>>(); }
[[gnu::noinline]] void medium() { weft::make<Blob<4096>>(); }
[[gnu::noinline]] void large() { weft::make_array<char>(65536); }
[[gnu::noinline]] void once_a_cycle() { weft::make<Blob<48>>(); }
[[gnu::noinline]] void counted() { weft::make<Blob<80>>(); }
[[gnu::noinline]] void unseen() { weft::make<Blob<80>>(); }
[[gnu::noinline]] void keep(weft::Ptr<Link>& list) { list = weft::make<Link>(list); }
[[gnu::noinline]] void discard() { weft::make<Link>(); }
[[gnu::noinline]] void hold(weft::Ptr<Link>& list) { list = weft::make<Link>(list); }

constexpr int kChurnLine = __LINE__ + 2;
[[gnu::noinline]] void churn() {
  for (int i = 0; i < 1024; ++i) weft::make<Blob<1024>>();
}

}  // namespace planted

namespace {

// A change of rate reaches the runs that Ps hold once a cycle has flushed them.
class HeapRate {
 public:
  explicit HeapRate(std::int64_t bytes) : previous_(weft::set_mem_profile_rate(bytes)) { weft::collect(); }
  ~HeapRate() { weft::set_mem_profile_rate(previous_); }
  HeapRate(const HeapRate&) = delete;
  HeapRate& operator=(const HeapRate&) = delete;

 private:
  std::int64_t previous_;
};

double live_bytes_of(std::string_view type) {
  for (const weft::TypeUsage& usage : weft::live_bytes_by_type()) {
    if (usage.type == type) return static_cast<double>(usage.bytes);
  }
  return 0;
}

}  // namespace

// Each tolerance here is at least six standard deviations.
TEST_CASE("allocs is unbiased by size, by place in a run and by runs that go unused") {
  if (!have_go()) return;
  constexpr int kBytes = 32 << 20;
  const HeapRate rate(8192);
  weft::run([] {
    for (int i = 0; i < kBytes / 32; ++i) {
      planted::even_turn();
      planted::odd_turn();
      if (i % (4096 / 32) == 0) planted::medium();
      if (i % (65536 / 32) == 0) planted::large();
      if (i % 16384 == 0) {
        planted::once_a_cycle();
        weft::collect();
      }
    }
  });
  const Top space(profile_of("allocs"), "alloc_space");
  INFO(space.text);
  for (const char* site : {"planted::even_turn", "planted::odd_turn", "planted::medium", "planted::large"}) {
    CHECK(is_near(space[site], kBytes, 0.1));
  }
  CHECK(space["planted::once_a_cycle"] < 10 * 8192);  // Its 64 objects took 64 runs of that size.
  CHECK(go_pprof(profile_of("allocs"), {"-top"}).out.find("Type: alloc_space") != std::string::npos);
}

TEST_CASE("a rate of 1 counts every allocation, by label and type, and 0 counts none") {
  if (!have_go()) return;
  {
    const HeapRate rate(1);
    weft::with_labels({{"route", "/a \"b\"\n"}, {"empty", ""}}, [] {
      weft::run([] {
        for (int i = 0; i < 1000; ++i) planted::counted();
      });
    });
    for (int i = 0; i < 234; ++i) planted::counted();  // on a plain thread
    const HeapRate off(0);
    for (int i = 0; i < 1 << 17; ++i) planted::unseen();
  }
  const std::string profile = profile_of("heap");
  const Top objects(profile, "alloc_objects", {"-tagfocus=weft.type=Blob<80"});
  CHECK(objects["planted::counted"] == 1234);
  CHECK(objects["planted::unseen"] == 0);
  CHECK(Top(profile, "alloc_space", {"-tagfocus=route=/a"})["planted::counted"] == 80'000);

  const std::string text = profile_of("heap", 1);
  CHECK(text.find(R"("empty":"", "route":"/a \"b\"\x0a")") != std::string::npos);
  CHECK(text.find("0: 0 [1000: 80000] @ 0x") != std::string::npos);
  CHECK(go_pprof(text, {"-raw"}).out.find(" 1000      80000 ") != std::string::npos);
}

TEST_CASE("heap and live_bytes_by_type show what the last cycle found alive") {
  if (!have_go()) return;
  constexpr double kBytes = 10'000 * sizeof(planted::Link);
  const HeapRate rate(1);
  const int percent = weft::gc_percent();
  weft::set_gc_percent(-1);
  weft::Ptr<planted::Link> list;
  weft::run([&] {
    for (int i = 0; i < 10'000; ++i) {
      planted::keep(list);
      planted::discard();
    }
  });
  CHECK(live_bytes_of("planted::Link") == 0);
  const auto numbers = weft::make_array<short>(1 << 20);
  weft::collect();
  const Top in_use(profile_of("heap"), "inuse_space");
  CHECK(in_use["planted::keep"] == kBytes);
  CHECK(in_use["planted::discard"] == 0);
  CHECK(live_bytes_of("planted::Link") == kBytes);
  CHECK(weft::live_bytes_by_type().front().type.ends_with("[]"));
  CHECK(weft::live_bytes_by_type().front().bytes == 2 << 20);

  list = nullptr;
  weft::collect();
  CHECK(live_bytes_of("planted::Link") == 0);
  weft::set_gc_percent(percent);
}

TEST_CASE("the default rate keeps the totals while it skips stacks, and GODEBUG sets the rate") {
  if (!have_go()) return;
  const ProcessResult result = run_program("default_rate", {.env = {"GODEBUG"}});
  CAPTURE(result.exit_code, result.signal, result.err);
  REQUIRE(result.ok());
  const Top space(result.out, "alloc_space");
  INFO(space.text);
  CHECK(is_near(space["allocate_often"] + space["allocate_large"], 0x1p31, 0.6));
  CHECK(space["allocate_often"] > 0x1p28);
  CHECK(space["allocate_large"] > 0x1p28);
  CHECK(Top(run_program("default_rate", {.env = {"GODEBUG=memprofilerate=0"}}).out, "alloc_space")["allocate_often"] ==
        0);
}

TEST_CASE("assist names the line and the label that paid") {
  if (!have_go()) return;
  weft::set_max_procs(1);
  weft::GoroutineTimes times;
  weft::run([&] {
    weft::Ptr<planted::Link> list;
    for (int i = 0; i < 200'000; ++i) planted::hold(list);
    const weft::GoroutineTimes before = weft::goroutine_times();
    weft::with_labels({{"tenant", "greedy"}}, [&] {
      for (; times.assist < 300ms; times = weft::goroutine_times() - before) planted::churn();
    });
  });
  CHECK(times.assist <= times.running);

  const std::vector<weft::AssistPayer> payers = weft::top_assist_payers(1);
  REQUIRE(payers.size() == 1);
  CHECK(payers[0].site.function == "planted::churn");
  CHECK(payers[0].site.line == planted::kChurnLine);
  CHECK(payers[0].labels == decltype(payers[0].labels){{"tenant", "greedy"}});
  CHECK(is_near(nanoseconds_in(payers[0].time), nanoseconds_in(times.assist), 0.6));
  CHECK(is_near(Top(profile_of("assist"), "delay", {"-tagfocus=tenant=greedy"})["planted::churn"],
                nanoseconds_in(payers[0].time), 0.001));
}

TEST_CASE("a full sample table keeps its totals, and gives up labels before stacks") {
  weft::base::SampleTable table(1 << 16);
  const std::array<std::uintptr_t, 2> stack{1, 2};
  for (int i = 0; i < 10'000; ++i) table.find({.pcs = stack, .labels = std::to_string(i)}).add(1, 0);
  CHECK(table.find({.pcs = stack, .labels = "7"}).values[0] == 1);
  CHECK(table.find({.pcs = stack}).values[0] > 9000);
  for (std::uintptr_t pc = 0; pc < 10'000; ++pc) table.find({.pcs = std::span(&pc, 1)}).add(1, 0);
  double total = 0;
  table.for_each([&](const auto& entry) { total += entry.values[0]; });
  CHECK(total == 20'000);
  table.clear();
}
