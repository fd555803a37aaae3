#include "rt/sched/find_work.hpp"

#include <algorithm>
#include <array>

#include "base/tools/present.hpp"
#include "gc/collector.hpp"
#include "gc/cycle/history.hpp"
#include "rt/observe/status.hpp"
#include "rt/poll/poller.hpp"
#include "rt/sched/idle.hpp"
#include "rt/sched/inbox.hpp"
#include "rt/sched/machine.hpp"
#include "rt/sched/ready.hpp"
#include "rt/sched/steal.hpp"

namespace weft::rt {
namespace {

using base::kMicrosecond;
using base::Nanos;

// Goroutines come by the scheduler about this often, and when a timer is due. A new timer may have to wait this long.
constexpr Nanos kVisitPeriod = 8 * kMicrosecond;
constexpr int kMostSwitchesBetweenVisits = 256;
constexpr Nanos kChainTime = 100 * kMicrosecond;
constexpr std::uint32_t kChainHandoffs = 64;
// A fractional worker's shift is at least this long.
constexpr Nanos kShortestShift = 50 * kMicrosecond;
constexpr Nanos kIdleShift = 100 * kMicrosecond;
// While every P is busy, and so nobody sleeps in the poller.
constexpr Nanos kBusyPollPeriod = 500 * kMicrosecond;

void plan_next_visit(Processor& processor, Nanos now) {
  const Nanos elapsed = std::max<Nanos>(1, now - processor.last_visit);
  processor.last_visit = now;
  const int done = processor.switches_between_visits - std::max(0, processor.switches_left);
  const Nanos fitting = elapsed < kVisitPeriod / 2 ? 2 * done : done * kVisitPeriod / elapsed;
  Nanos switches = std::min<Nanos>(fitting, kMostSwitchesBetweenVisits);
  // Closing in by halves, since the pace varies.
  if (const Nanos left = processor.timers.earliest() - now; left > 0 && left < 2 * kVisitPeriod)
    switches = std::min(switches, done * left / (2 * elapsed));
  processor.switches_between_visits = processor.switches_left = static_cast<int>(std::max<Nanos>(switches, 1));
  if (base::tools::follows_stacks) processor.switches_left = 0;  // See escort.hpp.
}

// A chain of hand-offs shares one slice, so when that is up the next in the chain gives way too.
void end_slice(Processor& processor) {
  processor.preempt = false;
  if (Goroutine* next = processor.queue.pop_next()) {
    global_queue.push(*next);
    wake_processor();
  }
}

// Whoever is first among the timers runs next, so that it is on time however long the queue is.
void run_timers(Processor& processor, Nanos now) {
  Goroutine* displaced = processor.queue.replace_next(nullptr);
  processor.timers.run(now);
  if (displaced == nullptr) return;
  if (processor.queue.peek_next().goroutine == nullptr) {
    processor.queue.replace_next(displaced);
  } else {
    processor.queue.push(displaced);
  }
}

// Goroutines that hand over to each other at a high rate gain little from a whole slice, so they let others in early.
void limit_chain(Processor& processor, Nanos now) {
  const std::uint32_t handoffs = processor.queue.peek_next().handoffs;
  if (processor.chain.slice != processor.slices) processor.chain = {processor.slices, handoffs, now};
  if (now - processor.chain.began < kChainTime || handoffs - processor.chain.handoffs < kChainHandoffs) return;
  if (Goroutine* waiting = global_queue.pop()) processor.queue.push(waiting);
  if (processor.queue.ring_size() == 0) return;
  if (Goroutine* next = processor.queue.replace_next(nullptr)) processor.queue.push(next);
}

void poll_network(Processor& processor) {
  GoroutineList woken;
  poller::poll(poller::kAtOnce, woken);
  deliver(woken, processor, processor.last_visit);
}

bool should_poll() { return poller::has_waiters() && !is_anyone_polling(); }

// Before the machine turns to something other than searching, others must be told of any work that it leaves.
void leave_search(Machine& machine) {
  if (machine.is_spinning) {
    stop_spinning(machine);
  } else if (machine.processor->queue.ring_size() != 0 || !global_queue.empty()) {
    wake_processor();
  }
}

// Work elsewhere shows only to a full search, so there is one after each short shift.
void take_idle_shift(Processor& processor) {
  const auto is_over = [&, until = base::now() + kIdleShift] {
    return processor.interrupted() || !processor.queue.empty() || !global_queue.empty() || base::now() >= until;
  };
  if (gc::wants_workers()) gc::work_while_idle(is_over);
  while (gc::wants_prefault() && !is_over()) gc::prefault();
  // The kernel may have woken this thread on the CPU of the very goroutine that it is meant to help.
  if (processor.queue.empty() && global_queue.empty()) offer_cpu(processor);
}

Goroutine* search(Machine& machine) {
  Processor& processor = *machine.processor;
  if (Goroutine* next = next_local(processor)) return next;
  if (Goroutine* next = global_queue.pop_batch(processor.queue, procs)) return next;
  if (should_poll()) {
    poll_network(processor);
    if (Goroutine* next = processor.queue.pop()) return next;
  }
  return all_processors().size() > 1 && try_start_spinning(machine) ? steal_work(processor) : nullptr;
}

// The pause is over by now, so this delays nobody else.
[[gnu::noinline]] void own_up(Processor& processor, Goroutine* latecomer) {
  const Nanos pause = processor.late_for;
  processor.late_for = 0;
  if (latecomer == nullptr) return;
  std::array<std::uintptr_t, gc::kLatecomerDepth> pcs{};
  void* context = latecomer->take_context();
  const std::size_t depth = base::unwind_suspended(context, pcs);
  latecomer->put_context(context);
  gc::remember_latecomer(pause, latecomer->id, {pcs.data(), depth});
}

}  // namespace

bool attend(Processor& processor, Goroutine* suspended) {
  processor.clear_interrupt();
  base::shake();
  processor.answer_pause();
  if (processor.late_for != 0) [[unlikely]]
    own_up(processor, suspended);
  // A cycle that has just begun needs Ps for its dedicated workers, and idle ones come first.
  return processor.preempt || is_surplus(processor) ||
         (idle.processors == 0 && gc::worker_due(processor, base::now(), base::kNever));
}

Goroutine& find_work(Machine& machine) {
  for (bool has_marked = false;;) {
    base::shake_collector();
    Processor& processor = *machine.processor;
    if (processor.interrupted()) attend(processor);
    if (processor.preempt) end_slice(processor);
    if (is_surplus(processor)) {
      stop_spinning(machine);
      hand_off(machine.release());
      await_processor(machine);
      continue;
    }

    const Nanos now = base::now();
    plan_next_visit(processor, now);
    keep_sampling_latency(processor, now);
    empty_inbox(processor);
    processor.timers.earliest() <= now ? run_timers(processor, now) : limit_chain(processor, now);
    if (should_poll() && poller::claim_turn(now, kBusyPollPeriod)) poll_network(processor);
    // One shift between goroutines, whatever happens, so that they make progress too.
    if (!has_marked && gc::epoch.marking && gc::worker_due(processor, now, kShortestShift)) {
      has_marked = true;
      leave_search(machine);
      gc::work(processor);
      continue;
    }

    if (Goroutine* found = search(machine)) {
      leave_search(machine);
      return *found;
    }
    if (processor.interrupted() || !processor.queue.empty() || !global_queue.empty()) continue;
    processor.marker.shelve_all();
    has_marked = false;
    if (!gc::wants_workers() && !gc::wants_prefault()) {
      rest(machine);
      continue;
    }
    leave_search(machine);
    gc::worker_due(processor, now, base::kNever) ? gc::work(processor) : take_idle_shift(processor);
  }
}

}  // namespace weft::rt
