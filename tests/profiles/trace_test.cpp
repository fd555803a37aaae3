#include <unistd.h>

#include <nlohmann/json.hpp>
#include <set>

#include "tests/profiles/support.hpp"
#include "tests/support/procs.hpp"

using namespace std::chrono_literals;

namespace {

struct Slice {
  std::string name;
  int track = 0;
  std::int64_t start = 0;
  std::int64_t end = 0;
  std::uint64_t goroutine = 0;
  std::string then;
  std::string arrow_out;
  std::string arrow_in;
};

// Also checks what Perfetto relies on: each track has a name, its slices nest, and each arrow points forwards.
struct Timeline {
  explicit Timeline(const weft::Trace& trace) {
    std::ostringstream out;
    trace.write(out);
    const auto json = nlohmann::json::parse(out.str());
    ran_out = json.at("otherData").at("ran_out_of_room");
    for (const auto& event : json.at("traceEvents")) {
      if (event.at("name") == "thread_name") tracks[event.at("tid")] = event.at("args").at("name");
      if (event.at("ph") != "X") continue;
      const std::int64_t start = std::llround(event.at("ts").get<double>() * 1000);
      const std::string arrow = event.value("bind_id", "");
      slices.push_back({event.at("name"), event.at("tid"), start,
                        start + std::llround(event.at("dur").get<double>() * 1000),
                        event.at("args").value("goroutine", std::uint64_t{0}), event.at("args").value("then", ""),
                        event.contains("flow_out") ? arrow : "", event.contains("flow_in") ? arrow : ""});
    }
    std::sort(slices.begin(), slices.end(),
              [](const Slice& a, const Slice& b) { return std::pair(a.start, b.end) < std::pair(b.start, a.end); });
    std::map<int, std::vector<std::int64_t>> open;
    std::map<std::string, std::uint64_t> arrows;
    int faults = 0;
    for (const Slice& slice : slices) {
      std::vector<std::int64_t>& ends = open[slice.track];
      while (!ends.empty() && ends.back() <= slice.start) ends.pop_back();
      arrows[slice.arrow_out] = slice.goroutine;
      if (!tracks.contains(slice.track) || slice.start < 0 || slice.end < slice.start ||
          (!ends.empty() && slice.end > ends.back()) ||
          (!slice.arrow_in.empty() && arrows[slice.arrow_in] != slice.goroutine)) {
        UNSCOPED_INFO(slice.name << " at " << slice.start);
        ++faults;
      }
      ends.push_back(slice.end);
    }
    CHECK(faults == 0);
  }

  [[nodiscard]] std::vector<Slice> named(const std::string& prefix) const {
    std::vector<Slice> found;
    for (const Slice& slice : slices) {
      if (slice.name.starts_with(prefix)) found.push_back(slice);
    }
    return found;
  }
  [[nodiscard]] std::vector<Slice> of(std::uint64_t goroutine, const std::string& what = "") const {
    return named("G" + std::to_string(goroutine) + " " + what);
  }

  std::vector<Slice> slices;
  std::map<int, std::string> tracks;
  bool ran_out = false;
};

std::uint64_t yield_often(int times) {
  return weft::run([times] {
    for (int i = 0; i < times; ++i) weft::yield();
    return weft::goroutine_id();
  });
}

}  // namespace

namespace planted {

struct Node {
  weft::Ptr<Node> next;
};

[[gnu::noinline]] void start_receiver(const weft::Chan<int>& channel, std::uint64_t& id) {
  weft::go([channel, &id] {
    id = weft::goroutine_id();
    while (channel.recv()) {
    }
  });
}

}  // namespace planted

TEST_CASE("the trace shows runs, wake-ups, system calls and the collector") {
  AT_SEVERAL_PROCS();
  const weft::Trace trace;
  std::uint64_t receiver = 0;
  const std::uint64_t sender = weft::run([&] {
    const auto channel = weft::Chan<int>(0);
    planted::start_receiver(channel, receiver);
    for (int i = 0; i < 20; ++i) {
      weft::sleep(200us);
      channel.send(i);
    }
    channel.close();
    weft::blocking([] { usleep(5000); });
    weft::Ptr<planted::Node> list;
    for (int i = 0; i < 100'000; ++i) list = weft::make<planted::Node>(list);
    while (weft::assist_time() == 0ns) weft::make_array<weft::Ptr<int>>(1000);
    weft::collect();
    return weft::goroutine_id();
  });
  const Timeline timeline(trace);

  const std::vector<Slice> runs = timeline.of(receiver, "planted::start_receiver");
  REQUIRE(!runs.empty());
  CHECK(timeline.tracks.at(runs[0].track).starts_with("P"));
  CHECK(!runs[0].arrow_in.empty());
  const auto wakes = timeline.named("wake");
  CHECK(std::count_if(runs.begin(), runs.end(), [](const Slice& run) { return run.then == "chan receive"; }) ==
        std::count_if(wakes.begin(), wakes.end(), [&](const Slice& wake) { return wake.goroutine == receiver; }));
  const std::vector<Slice> calls = timeline.of(sender, "syscall");
  CHECK(std::any_of(calls.begin(), calls.end(), [](const Slice& call) { return call.end - call.start >= 5'000'000; }));
  CHECK(!timeline.named("GC assist").empty());
  CHECK(!timeline.named("GC mark").empty());
  CHECK(timeline.named("Pause").size() >= 2);
  CHECK(!timeline.ran_out);
}

TEST_CASE("a full trace keeps its start, and a flight recorder its end") {
  AT_SEVERAL_PROCS();
  const bool flight_recorder = GENERATE(false, true);
  const weft::Trace trace({.max_bytes = 64 << 10, .flight_recorder = flight_recorder});
  const std::uint64_t first = yield_often(1);
  yield_often(50'000);
  const std::uint64_t last = yield_often(1);
  const Timeline timeline(trace);
  CHECK(timeline.of(first).empty() == flight_recorder);
  CHECK(timeline.of(last).empty() != flight_recorder);
  CHECK(timeline.ran_out != flight_recorder);
  CHECK(timeline.slices.size() < 4096);
}

TEST_CASE("traces start, are read and stop while goroutines run") {
  AT_SEVERAL_PROCS();
  std::atomic<bool> is_over = false;
  weft::WaitGroup group;
  for (int i = 0; i < 4; ++i) {
    group.go([&] {
      while (!is_over) weft::run([] { weft::make_array<int>(100); });
    });
  }
  for (int i = 0; i < 3; ++i) {
    const weft::Trace trace({.max_bytes = 64 << 10, .flight_recorder = true});
    weft::sleep(2ms);
    const Timeline timeline(trace);
  }
  is_over = true;
  group.wait();
}

TEST_CASE("a second trace, a tiny one and a broken stream are refused") {
  CHECK_THROWS_AS(weft::Trace({.max_bytes = 100}), std::invalid_argument);
  CHECK_THROWS_AS(weft::Trace({.max_bytes = SIZE_MAX}), std::bad_alloc);
  const weft::Trace trace;
  CHECK_THROWS_AS(weft::Trace(), std::logic_error);
  std::ostream broken(nullptr);
  CHECK_THROWS_AS(trace.write(broken), std::ios_base::failure);
}
