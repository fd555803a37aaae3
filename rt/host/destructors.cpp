#include "rt/host/destructors.hpp"

#include <algorithm>
#include <list>
#include <mutex>

#include "base/metadata.hpp"
#include "base/tools/race.hpp"
#include "base/wipe_stack.hpp"
#include "gc/collector.hpp"
#include "rt/goroutine/spawn.hpp"
#include "rt/sync/wait.hpp"

namespace weft::rt {
namespace {

using base::Nanos;

constexpr std::uint64_t kNoTicket = UINT64_MAX;
// A destructor that runs for this long gets company.
constexpr Nanos kSlow = 20 * base::kMillisecond;
// collect() stops waiting for a destructor that only the program can wake after this long: it may be waiting for
// collect()'s caller.
constexpr Nanos kStuck = base::kSecond;

struct Runner {
  Runner(const Goroutine* goroutine, std::uint64_t ticket) : goroutine(goroutine), ticket(ticket) {}

  const Goroutine* goroutine;
  base::Relaxed<std::uint64_t> ticket;  // The queue's lock and count order it with destructors_started().
};

using Runners = std::list<Runner, base::MetadataAllocator<Runner>>;

constinit base::SpinLock lock;
constinit Runners* runners = nullptr;
constinit std::atomic<int> runners_on_the_way{0};
constinit std::atomic<bool> is_supervised{false};

template <class Use>
auto with_runners(Use use) {
  const base::Critical critical;
  const std::lock_guard guard(lock);
  if (runners == nullptr) runners = base::new_metadata<Runners>();
  return use(*runners);
}

bool has_backlog() { return gc::destructors_started() != gc::destructors_queued(); }

bool is_blocked(const Runner& runner) { return runner.goroutine->status >= Status::kSyscall; }

// These goroutines often get the stack of the one that made the garbage, and are about when the next cycle begins. What
// it left in the gaps of their frames would keep objects alive that the program has no way to let go of.
template <void (*Body)()>
void on_wiped_stack() {
  // With AddressSanitizer's larger frames, one that is blocked in a destructor is about 6 KiB deep.
  base::tools::has_asan() ? base::wipe_stack<12 * base::kKiB>() : base::wipe_stack<2 * base::kKiB>();
  Body();
}

[[gnu::noinline]] void run_destructors() {
  Goroutine& self = *current_goroutine();
  self.account.runs_destructors = true;
  const auto runner = with_runners([&](Runners& all) { return all.emplace(all.end(), &self, kNoTicket); });
  --runners_on_the_way;
  // Whoever used an object did so before it was queued, and collect() returns after its destructor.
  std::uint64_t first_unordered = 0;
  const auto begin = [&](std::uint64_t ticket) {
    if (base::race::is_on()) {
      base::race::release(&runners);
      if (ticket >= first_unordered) {
        first_unordered = gc::destructors_queued();
        base::race::acquire_all();
      }
    }
    runner->ticket = ticket;
  };
  while (gc::run_next_destructor(begin)) check_preemption();
  base::race::release(&runners);
  with_runners([&](Runners& all) { all.erase(runner); });
}

// Waits a little, and longer each time.
void pause(int& round) {
  constexpr int kYields = 4;
  if (++round <= kYields) return yield();
  const Nanos nap = std::min<Nanos>(round - kYields, 100) * 10 * base::kMicrosecond;
  sleep_until(base::now() + nap, WaitReason::kDestructors);
}

[[gnu::noinline]] void supervise() {
  do {
    std::uint64_t started = gc::destructors_started();
    Nanos last_progress = base::now();
    for (int round = 0; has_backlog(); pause(round)) {
      const bool has_moved = std::exchange(started, gc::destructors_started()) != started;
      if (has_moved) last_progress = base::now();
      const bool is_stalled = with_runners([&](const Runners& all) {
        return std::all_of(all.rbegin(), all.rend(), is_blocked) ||
               (base::now() - last_progress > kSlow &&
                std::ranges::none_of(all, [](const Runner& runner) { return runner.ticket == kNoTicket; }));
      });
      if (!is_stalled || runners_on_the_way != 0) continue;
      ++runners_on_the_way;
      spawn_system(on_wiped_stack<run_destructors>);
      last_progress = base::now();
      if (has_moved) round = 0;
    }
    is_supervised = false;
  } while (has_backlog() && !is_supervised.exchange(true));
}

}  // namespace

void start_destructors() {
  if (!is_supervised.exchange(true)) spawn_system(on_wiped_stack<supervise>);
}

void await_destructors(std::uint64_t count) {
  const auto is_awaited = [&](const Runner& runner) {
    const Goroutine& goroutine = *runner.goroutine;
    const bool is_stuck = goroutine.status >= Status::kWaiting && can_leak(goroutine.reason) &&
                          base::now() - goroutine.waiting_since > kStuck;
    return runner.ticket < count && &goroutine != calling_goroutine() && !is_stuck;
  };
  for (int round = 0; gc::destructors_started() < count ||
                      with_runners([&](const Runners& all) { return std::ranges::any_of(all, is_awaited); });) {
    pause(round);
  }
  base::race::acquire(&runners);
}

}  // namespace weft::rt
