#include "gc/mutator.hpp"

#include <array>
#include <mutex>

#include "base/metadata.hpp"
#include "base/tools/memory.hpp"
#include "base/tools/race.hpp"
#include "gc/cycle/history.hpp"
#include "gc/cycle/state.hpp"
#include "gc/observe/trace.hpp"

namespace {

constinit std::array<weft::detail::Run, weft::gc::kSpanClasses> no_runs;

}  // namespace

[[gnu::used]] __thread weft::detail::ThreadState weft::detail::weft_thread_state = {.runs = no_runs.data()};

namespace weft::gc {
namespace {

using base::kMicrosecond;
using base::Nanos;

// A goroutine that allocates or blocks answers well within this, and a signal costs about as much again.
constexpr Nanos kFirstNudge = 3 * kMicrosecond;
constexpr Nanos kSecondNudge = 40 * kMicrosecond;
// Most pauses are over by then, sooner than a sleeping thread could be woken.
constexpr Nanos kPauseSpin = 60 * kMicrosecond;
// How long a pause waits for an answer, and how long the world then runs before the next try.
constexpr Nanos kPatience = 20 * base::kMillisecond;
constexpr Nanos kPolitePatience = 8 * kMicrosecond;
constexpr Nanos kPoliteInterval = 60 * kMicrosecond;
constexpr int kMostPoliteTries = 16;

constexpr std::uint32_t kRunning = 0, kPaused = 1, kPausedWithSleepers = 2;

struct alignas(base::kCacheLine) World {
  std::atomic<std::uint32_t> state{kRunning};
  base::Relaxed<Nanos> next_try;
  base::Relaxed<bool> is_paused;
  base::Relaxed<int> pausers_cpu;  // A hint: a stale one costs a waiter a needless spin or sleep.
  int polite_failures = 0;         // since everyone last answered unprompted; the pauser's
};
constinit World world;

constinit base::SpinLock registry_lock;
constinit std::atomic<Mutator*> newest{nullptr};

constinit std::array<std::atomic<Mutator*>, 64> guests{};
constinit std::atomic<std::size_t> guests_assigned{0};

// Used only in critical sections, from functions that are never inlined, so no goroutine carries its address away.
struct Visit {
  Mutator* guest = nullptr;
  int depth = 0;
};
[[gnu::tls_model("initial-exec")]] constinit thread_local Visit visit;

[[gnu::noinline]] Visit& current_visit() {
  Visit* mine = &visit;
  asm volatile("" : "+r"(mine));
  if (mine->guest == nullptr) {
    static constinit base::SpinLock lock;
    std::atomic<Mutator*>& guest = guests[guests_assigned.fetch_add(1, std::memory_order_relaxed) % guests.size()];
    const std::lock_guard guard(lock);
    if (guest == nullptr) guest = base::new_metadata<Mutator>(true);
    mine->guest = guest;
  }
  return *mine;
}

void wait_out_pause() {
  // Spinning on the pauser's own CPU would only hold it up.
  const Nanos spin = base::current_cpu() != world.pausers_cpu ? kPauseSpin : 0;
  for (const Nanos until = base::now() + spin; pause_wanted() && base::now() < until;) base::relax_cpu();
  for (std::uint32_t state = world.state; state != kRunning; state = world.state) {
    if (state == kPausedWithSleepers || world.state.compare_exchange_strong(state, kPausedWithSleepers)) {
      base::futex_wait(world.state, kPausedWithSleepers);
    }
  }
}

// Calls `action` with each mutator but the caller's own that is entered, and returns whether there was one.
template <class Action>
bool each_straggler(Action action) {
  const Mutator* self = detail::thread_state().mutator;
  bool found = false;
  each_mutator([&](Mutator& mutator) {
    if (&mutator == self || !mutator.is_entered()) return;
    action(mutator);
    found = true;
  });
  return found;
}

// `latecomer` is set to the last mutator that was seen to be holding up a slow pause.
bool stop_others(Nanos start, Manner manner, Mutator*& latecomer) {
  each_straggler([](Mutator& mutator) { mutator.interrupt(); });
  const bool is_polite = manner == Manner::kPolite && world.polite_failures < kMostPoliteTries;
  Nanos nudge_after = kFirstNudge;
  while (each_straggler([](Mutator&) {})) {
    const Nanos waited = base::now() - start;
    if (waited > kSlowPause) each_straggler([&](Mutator& mutator) { latecomer = &mutator; });
    if (waited > (is_polite ? kPolitePatience : kPatience)) {
      world.polite_failures += is_polite ? 1 : 0;
      world.next_try = start + waited + (is_polite ? kPoliteInterval : kPatience);
      return false;
    }
    if (waited > nudge_after && !is_polite) {
      each_straggler([](Mutator& mutator) {
        if (!mutator.is_guest()) host().nudge(mutator);
      });
      nudge_after = std::max(kSecondNudge, waited + std::min(waited, base::kMillisecond));
    }
    // By now the straggler is more likely waiting for a CPU, perhaps this one, than running.
    if (waited > 10 * kSecondNudge) {
      base::sleep_for(kSecondNudge);
    } else if (waited > kSecondNudge / 2) {
      base::yield_thread();
    }
  }
  if (base::now() - start <= kPolitePatience || is_polite) world.polite_failures = 0;
  return true;
}

// Takes the lock that the constructor releases, so that the list never shows a half-made mutator.
Mutator* begin_registration() {
  registry_lock.lock();
  return newest;
}

}  // namespace

Mutator::Mutator(bool is_guest) : is_guest_(is_guest), older(begin_registration()) {
  newest = this;
  registry_lock.unlock();
}

Mutator* newest_mutator() { return newest; }

void Mutator::enter() {
  base::refuse_if_forked();
  for (base::Backoff backoff;;) {
    base::shake();
    if (entered_.exchange(true)) {
      backoff.wait();  // Another plain thread has this guest.
    } else if (world.state == kRunning) {
      return;
    } else {
      leave();
      wait_out_pause();
    }
  }
}

void Mutator::attach() {
  enter();
  late_for = 0;  // That was its last holder.
  detail::ThreadState& thread = detail::thread_state();
  thread.mutator = this;
  if (!base::race::is_on()) thread.runs = cache.runs();  // It must hear of each object, from the slow path.
}

void Mutator::detach() {
  detail::ThreadState& thread = detail::thread_state();
  thread.quiet = 0;
  thread.mutator = nullptr;
  thread.runs = no_runs.data();
  leave();
}

void Mutator::answer_pause() {
  if (world.state == kRunning) return;
  leave();
  wait_out_pause();
  enter();
}

Mutator& MutatorScope::enter_guest() {
  Visit& mine = current_visit();
  if (mine.depth++ == 0) mine.guest->enter();
  return *mine.guest;
}

void MutatorScope::leave_guest() {
  Visit& mine = current_visit();
  if (--mine.depth == 0) mine.guest->leave();
}

bool pause_wanted() { return world.state.load(std::memory_order_relaxed) != kRunning; }

bool is_paused() { return world.is_paused; }

bool pause_is_deferred() { return base::now() < world.next_try; }

Pause pause(FunctionRef<void()> body, Manner manner) {
  const base::race::Unwatched unwatched;
  const base::tools::ReadsAnything conservative;
  const base::Critical critical;
  // A plain thread needs no entry to use its guest while everyone else is out.
  Visit* const mine = detail::thread_state().mutator == nullptr ? &current_visit() : nullptr;
  const Nanos start = base::now();
  std::uint32_t running = kRunning;
  if (start < world.next_try || !world.state.compare_exchange_strong(running, kPaused)) return {};
  base::shake();
  world.pausers_cpu = base::current_cpu();
  Mutator* latecomer = nullptr;
  const bool stopped = stop_others(start, manner, latecomer);
  const Nanos stopping = base::now() - start;
  if (latecomer != nullptr) latecomer->late_for = start;
  if (stopped) {
    if (mine != nullptr) ++mine->depth;
    world.is_paused = true;
    body();
    world.is_paused = false;
    if (mine != nullptr) --mine->depth;
  }
  const Nanos end = base::now();
  base::shake();
  if (world.state.exchange(kRunning) == kPausedWithSleepers) base::futex_wake(&world.state);
  trace::record_span(trace::Kind::kPause, stopped ? 1 : 0, 0, start, end);
  // Markers shelved their work for a pause that was not the cycle's own, and told nobody.
  if (state.phase == Phase::kMarking) call_for_markers();
  const Pause result{stopped, end - start, stopping};
  if (result.time >= kSlowPause) remember_slow_pause(start, result);
  return result;
}

}  // namespace weft::gc
