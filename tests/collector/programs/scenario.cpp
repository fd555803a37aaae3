// scenario NAME [NUMBER]: runs one workload, and prints what it saw as lines of a name and a number.
#include <array>
#include <atomic>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <map>
#include <string>
#include <thread>
#include <vector>
#include <weft/weft.hpp>

namespace {

using namespace std::chrono_literals;
using weft::gc_stats;
using weft::GcStats;
using weft::Ptr;

constexpr std::size_t kMiB = std::size_t{1} << 20U;

void print(const char* name, double value) { std::printf("%s %f\n", name, value); }
void print_mib(const char* name, std::size_t bytes) { print(name, static_cast<double>(bytes) / kMiB); }

// A field of /proc/self/status.
std::size_t process_bytes(const std::string& field) {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != field) {
  }
  std::size_t kib = 0;
  status >> kib;
  return kib << 10U;
}

struct Tree {
  Ptr<Tree> left;
  Ptr<Tree> right;
};

// `bytes` is a power of two.
Ptr<Tree> grow(std::size_t bytes) {
  if (bytes <= 2 * sizeof(Tree)) return weft::make<Tree>();
  std::array<Ptr<Tree>, 2> halves;  // With two calls every node has its own traceback, and ThreadSanitizer keeps each.
  for (Ptr<Tree>& half : halves) half = grow(bytes / 2);
  return weft::make<Tree>(std::move(halves[0]), std::move(halves[1]));
}

void litter(std::size_t bytes) {
  for (std::size_t made = 0; made < bytes; made += 4096) grow(4096);
}

// Calls `lap` over and over in a goroutine for each P, for as long as this exists.
class Crowd {
 public:
  template <class Lap>
  explicit Crowd(Lap lap) {
    for (int i = 0; i < weft::max_procs(); ++i) {
      group_.go([this, lap] {
        while (!is_over_) lap();
      });
    }
  }
  ~Crowd() {
    is_over_ = true;
    group_.wait();
  }

 private:
  std::atomic<bool> is_over_{false};
  weft::WaitGroup group_;
};

void await_cycles(std::uint64_t count) {
  for (const std::uint64_t last = gc_stats().cycles + count; gc_stats().cycles < last;) weft::sleep(1ms);
}

void progress(std::size_t /*unused*/) {
  const Ptr<Tree> live = grow(8 * kMiB);
  std::atomic<int> laps{0};
  {
    const Crowd crowd([&] {
      const GcStats before = gc_stats();
      litter(4096);
      const GcStats after = gc_stats();
      if (before.marking && after.marking && before.cycles == after.cycles) ++laps;
    });
    await_cycles(5);
  }
  print("laps_within_marking", laps);
}

// Every P is busy and nobody allocates during marking, so there is little for assists or idle workers to do.
void worker_share(std::size_t /*unused*/) {
  const Ptr<Tree> live = grow(128 * kMiB);
  weft::set_gc_percent(2);
  weft::collect();
  const auto lap = [] {
    for (const weft::Time until = weft::now() + 50us; weft::now() < until;) {
    }
    weft::yield();
  };
  const std::array<Crowd, 3> crowds{Crowd(lap), Crowd(lap), Crowd(lap)};
  for (int cycle = 0; cycle < 5; ++cycle) {
    const GcStats before = gc_stats();
    while (!gc_stats().marking && gc_stats().cycles == before.cycles) weft::make_array<char>(4096);
    while (gc_stats().cycles == before.cycles) weft::sleep(1ms);
    const GcStats after = gc_stats();
    const weft::Duration all = (after.mark_time - before.mark_time) * weft::max_procs();
    print("share", 1.0 * (after.worker_time - before.worker_time) / all);
  }
}

void assists(std::size_t /*unused*/) {
  const Ptr<Tree> live = grow(16 * kMiB);
  weft::set_gc_percent(10);
  std::atomic<bool> is_over{false};
  weft::WaitGroup group;
  group.go([&] {
    while (!is_over) {
      live->left.swap(live->right);
      weft::yield();
    }
    print("bystander_ns", static_cast<double>(weft::assist_time().count()));
  });
  group.go([&] {
    litter(32 * kMiB);
    print("allocator_ns", static_cast<double>(weft::assist_time().count()));
    is_over = true;
  });
  group.wait();
}

// Keeps 16 MiB alive, and drops `mib` more.
void steady(std::size_t mib) {
  weft::run([&] {
    const std::size_t before = process_bytes("VmRSS:");
    const Ptr<Tree> live = grow(16 * kMiB);
    litter(mib * kMiB);
    print("cycles", static_cast<double>(gc_stats().cycles));
    print("last_limited_cycle", static_cast<double>(gc_stats().last_limited_cycle));
    print_mib("peak_mib", process_bytes("VmHWM:") - before);
    weft::collect();
    print_mib("live_mib", gc_stats().live_bytes);
    print_mib("goal_mib", gc_stats().goal_bytes);
  });
}

void steady_at_percent(std::size_t percent) {
  print("percent_before", weft::gc_percent());
  weft::set_gc_percent(static_cast<int>(percent));
  steady(64);
}

void steady_under_limit(std::size_t mib) {
  weft::set_memory_limit(mib * kMiB);
  steady(256);
}

void over_limit(std::size_t /*unused*/) {
  const Ptr<Tree> live = grow(16 * kMiB);
  weft::set_memory_limit(8 * kMiB);
  const Crowd crowd([] { litter(4096); });
  while (gc_stats().last_limited_cycle == 0) await_cycles(1);
  const auto cpu = [] {
    await_cycles(1);
    const GcStats stats = gc_stats();
    return stats.assist_time + stats.worker_time + stats.pause_time;
  };
  const weft::Duration before = cpu();
  const weft::Time start = weft::now();
  weft::sleep(1s);
  const weft::Duration spent = cpu() - before;
  print("share", 1.0 * spent / (weft::now() - start) / weft::max_procs());
}

struct Link {
  Ptr<Link> next;
  std::array<std::size_t, 15> payload;
};

// Prints how much `add` could hold.
template <class Add>
void fill_up(const char* name, Add add) {
  weft::collect();
  try {
    for (;;) add();
  } catch (const std::bad_alloc&) {
    print_mib(name, gc_stats().live_bytes);
  }
}

void exhaust(std::size_t /*unused*/) {
  weft::run([] {
    std::vector<weft::Array<char>> arrays;
    fill_up("arrays_mib", [&] { arrays.push_back(weft::make_array<char>(kMiB)); });
    // Goroutines, malloc and the collector all still work.
    weft::run([] { print("went_on", static_cast<double>(std::string(kMiB, 'x').size() == kMiB)); });
  });
  // On a plain thread, where no stale word can keep the list.
  Ptr<Link> list;
  fill_up("links_mib", [&] { list = weft::make<Link>(list); });
  list = nullptr;
  print("threads", weft::metric("/sched/threads/total:threads") + 1);
  print("went_on_again", static_cast<double>(weft::make_array<char>(32 * kMiB).size() == 32 * kMiB));
}

// Prints the most that the process grew by, and what is left of that once it has been idle for a while.
template <class Burst>
void recover_from(Burst burst) {
  const Ptr<Tree> live = weft::run([] { return grow(4 * kMiB); });
  const std::size_t before = process_bytes("VmRSS:") + process_bytes("VmPTE:");
  const auto growth = [&] { return std::max(before, process_bytes("VmRSS:") + process_bytes("VmPTE:")) - before; };
  burst();
  const std::size_t peak = process_bytes("VmHWM:") - before;
  const weft::Time start = weft::now();
  while (growth() > 8 * kMiB + peak / 100 && weft::now() < start + 30s) weft::sleep(50ms);
  print_mib("peak_mib", peak);
  print_mib("left_mib", growth());
  print("seconds", 1.0 * (weft::now() - start) / 1s);
}

void heap_burst(std::size_t mib) {
  recover_from([&] { weft::run([&] { grow(mib * kMiB); }); });
}

void goroutine_burst(std::size_t count) {
  recover_from([&] {
    weft::WaitGroup started;
    weft::WaitGroup gate;
    weft::WaitGroup all;
    started.add(static_cast<int>(count));
    gate.add(1);
    for (std::size_t i = 0; i < count; ++i) {
      all.go([&] {
        started.done();
        gate.wait();
      });
    }
    started.wait();
    gate.done();
    all.wait();
  });
}

// While the marker is on its way down a long list, moves the pointer at the far end into an object that it will not
// scan. Nothing but the barrier can tell it of the target.
template <class Move>
void hide(std::size_t rounds, Move move) {
  const Ptr<Tree> list = weft::make<Tree>();
  Tree* last = list.get();
  for (int i = 0; i < 500'000; ++i) last = (last->left = weft::make<Tree>()).get();
  for (std::size_t round = 0; round < rounds;) {
    last->right = weft::make<Tree>();
    weft::collect();
    const std::uint64_t cycles = gc_stats().cycles;
    weft::WaitGroup collection;
    collection.go(weft::collect);
    while (!gc_stats().marking && gc_stats().cycles == cycles) std::this_thread::yield();
    const Ptr<Tree> black = weft::make<Tree>();
    move(black->left, last->right);
    if (gc_stats().marking) ++round;
    collection.wait();
    weft::collect();  // It sweeps first.
    std::uint32_t contents = 0;
    std::memcpy(&contents, static_cast<void*>(black->left.get()), sizeof contents);
    if (contents != 0) return print("contents", contents);
  }
  print("contents", 0);
}

void hide_by_move(std::size_t rounds) {
  hide(rounds, [](Ptr<Tree>& to, Ptr<Tree>& from) { to = std::move(from); });
}

void hide_by_memcpy(std::size_t rounds) {
  hide(rounds, [](Ptr<Tree>& to, Ptr<Tree>& from) {
    // NOLINTNEXTLINE(bugprone-undefined-memory-manipulation): the fault to be caught
    std::memcpy(static_cast<void*>(&to), &from, sizeof from);
    std::memset(static_cast<void*>(&from), 0, sizeof from);
  });
}

// Nobody allocates, and no P is ever free.
void spin(std::size_t cycles) {
  const Ptr<Tree> live = grow(kMiB / 4);
  const Crowd crowd([] {});
  await_cycles(cycles);
  print("cycles", static_cast<double>(gc_stats().cycles));
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, void (*)(std::size_t)> scenarios = {
      {"progress", progress},
      {"worker_share", worker_share},
      {"assists", assists},
      {"steady", steady},
      {"steady_at_percent", steady_at_percent},
      {"steady_under_limit", steady_under_limit},
      {"over_limit", over_limit},
      {"exhaust", exhaust},
      {"heap_burst", heap_burst},
      {"goroutine_burst", goroutine_burst},
      {"hide_by_move", hide_by_move},
      {"hide_by_memcpy", hide_by_memcpy},
      {"spin", spin},
  };
  scenarios.at(argv[1])(argc > 2 ? std::stoul(argv[2]) : 0);
}
