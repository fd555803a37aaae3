#include "rt/sched/idle.hpp"

#include <algorithm>
#include <array>
#include <mutex>

#include "gc/collector.hpp"
#include "rt/poll/poller.hpp"
#include "rt/sched/machine.hpp"
#include "rt/sched/processor.hpp"
#include "rt/sched/shared_queue.hpp"
#include "rt/sched/steal.hpp"
#include "rt/sched/sysmon.hpp"

namespace weft::rt {
namespace {

using base::kNever;
using base::Nanos;

// The kernel adds its timer slack, usually 50 µs.
constexpr Nanos kWatchPeriod = 20 * base::kMicrosecond;
constexpr Nanos kNotPolling = -1;  // A timer may be for time 0.

struct alignas(base::kCacheLine) Lists {
  base::SpinLock lock;
  Machine* machines = nullptr;
  base::Relaxed<int> machine_count;
  std::array<Processor*, base::kMaxProcs> processors{};  // the first idle.processors
};
constinit Lists lists;

// When the thread in the poller will wake. Sequentially consistent, with each P's earliest timer: the poller stores
// this and then reads those, and whoever arms a timer does the reverse.
alignas(base::kCacheLine) constinit std::atomic<Nanos> polling_until{kNotPolling};

// The next three need the lock.

void push_processor(Processor& processor) {
  processor.preempt = false;
  processor.is_put_away = is_surplus(processor);
  if (!processor.is_put_away) lists.processors[static_cast<std::size_t>(idle.processors++)] = &processor;
}

Processor* pop_processor(Processor* preferred) {
  if (idle.processors == 0) return nullptr;
  const auto last = lists.processors.begin() + --idle.processors;
  if (preferred != nullptr) std::iter_swap(std::find(lists.processors.begin(), last, preferred), last);
  (*last)->slices += 1;
  return *last;
}

Machine* pop_machine() {
  if (lists.machines == nullptr) return nullptr;
  lists.machine_count -= 1;
  return std::exchange(lists.machines, lists.machines->next_idle);
}

bool leave_idle_list(Machine& machine) {
  const std::lock_guard lock(lists.lock);
  Machine** link = &lists.machines;
  while (*link != nullptr && *link != &machine) link = &(*link)->next_idle;
  if (*link == nullptr) return false;
  *link = machine.next_idle;
  lists.machine_count -= 1;
  return true;
}

void make_idle(Processor& processor) {
  const std::lock_guard lock(lists.lock);
  push_processor(processor);
}

bool has_work_for_anyone() {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  return !global_queue.empty() || gc::wants_workers() ||
         std::ranges::any_of(all_processors(), [](const Processor* other) {
           return other->queue.ring_size() != 0 || !other->inbox.empty();
         });
}

bool try_resume(Machine& machine) {
  Processor* processor = take_idle_processor();
  if (processor == nullptr) return false;
  machine.is_spinning = true;
  ++idle.spinners;
  machine.acquire(*processor);
  return true;
}

// Returns whether there is something to do. Goroutines that the poller wakes are left in `woken`.
bool sleep_in_poller(Nanos until, GoroutineList& woken) {
  until = std::min(until, earliest_timer());
  base::shake();
  polling_until = until;
  until = std::min(until, earliest_timer());
  base::shake();
  poller::poll(until, woken);
  base::shake();
  polling_until = kNotPolling;
  return woken.size() != 0 || !global_queue.empty() || earliest_timer() <= base::now() ||
         (machine_wanted_since() != kNever && has_work_for_anyone());
}

// Returns whether the machine was given a P.
bool sleep_on_list(Machine& machine, Nanos until) {
  {
    const std::lock_guard lock(lists.lock);
    machine.next_idle = std::exchange(lists.machines, &machine);
    lists.machine_count += 1;
  }
  // Whoever found the list empty just now has asked for a new thread, which may be long in coming.
  if (machine_wanted_since() != kNever && has_work_for_anyone()) wake_processor();
  if (machine.note.sleep(until)) return true;
  return !leave_idle_list(machine) && machine.note.sleep();
}

class Watch {
 public:
  ~Watch() { stop(); }

  // Returns when to look next, or kNever.
  Nanos begin() {
    const bool is_needed = idle.processors != 0 && idle.processors < procs;
    if (!is_needed) stop();
    if (is_needed && may_start_ && !is_mine_) is_mine_ = !idle.is_watched && !idle.is_watched.exchange(true);
    may_start_ = false;
    if (!is_mine_) return kNever;
    handoffs_ = count_handoffs();
    return base::now() + kWatchPeriod;
  }

  // Returns whether a goroutine has been left waiting.
  bool look() {
    if (!is_mine_) return false;
    if (count_handoffs() == handoffs_) stop();
    return find_stalled_run_next().processor != nullptr;
  }

  void stop() {
    if (std::exchange(is_mine_, false)) idle.is_watched = false;
  }

 private:
  static std::uint32_t count_handoffs() {
    std::uint32_t count = 0;
    for (const Processor* processor : all_processors()) count += processor->queue.peek_next().handoffs;
    return count;
  }

  bool may_start_ = true;
  bool is_mine_ = false;
  std::uint32_t handoffs_ = 0;
};

}  // namespace

void start_spinner() {
  int none = 0;
  if (!idle.spinners.compare_exchange_strong(none, 1)) return;
  base::shake();
  std::unique_lock lock(lists.lock);
  base::shake();
  if (idle.processors == 0 || lists.machines == nullptr) {
    // Under the lock, so that a P made idle after this is not passed over on account of a spinner that never was.
    --idle.spinners;
    const bool lacks_thread = idle.processors != 0;
    lock.unlock();
    if (!lacks_thread) return;
    request_machine();
    if (is_anyone_polling()) poller::interrupt();  // The new thread may be long in coming, or never come.
    return;
  }
  Processor& processor = *pop_processor(nullptr);
  Machine& machine = *pop_machine();
  lock.unlock();
  machine.is_spinning = true;
  machine.give(processor);
  rouse_sysmon();
}

void wake_for_timer(Nanos when) {
  base::shake();
  const Nanos until = polling_until;
  if (until == kNotPolling) {
    wake_processor();
  } else if (when < until) {
    poller::interrupt();
  }
}

bool try_start_spinning(Machine& machine) {
  if (!machine.is_spinning && 2 * idle.spinners < procs - idle.processors) {
    machine.is_spinning = true;
    ++idle.spinners;
  }
  return machine.is_spinning;
}

void stop_spinning(Machine& machine) {
  if (!machine.is_spinning) return;
  base::shake();
  machine.is_spinning = false;
  --idle.spinners;
  wake_processor();
}

void rest(Machine& machine) {
  make_idle(machine.release());
  base::shake();
  if (machine.is_spinning) {
    machine.is_spinning = false;
    --idle.spinners;
  }
  await_processor(machine);
}

void await_processor(Machine& machine) {
  base::shake();
  // If anyone is still spinning, the last look is theirs to take.
  if (idle.spinners == 0 && has_work_for_anyone() && try_resume(machine)) return;
  for (Watch watch;;) {
    const Nanos until = watch.begin();
    base::shake();
    Nanos not_polling = kNotPolling;
    GoroutineList woken;
    bool has_work = false;
    if (idle.processors != 0 && polling_until.compare_exchange_strong(not_polling, kNever)) {
      has_work = sleep_in_poller(until, woken);
    } else if (sleep_on_list(machine, until)) {
      watch.stop();
      machine.acquire(*machine.gift);
      return;
    }
    if (!has_work && !watch.look()) continue;
    watch.stop();
    if (try_resume(machine)) {
      while (woken.size() != 0) machine.processor->queue.push(&woken.pop());
      return;
    }
    if (woken.size() == 0) continue;
    global_queue.push(woken);
    wake_processor();
  }
}

void await_gift(Machine& machine) {
  machine.note.sleep();
  machine.acquire(*machine.gift);
}

Processor* take_idle_processor(Processor* preferred) {
  if (idle.processors == 0) return nullptr;
  std::unique_lock lock(lists.lock);
  Processor* processor = pop_processor(preferred);
  lock.unlock();
  if (processor != nullptr) rouse_sysmon();
  return processor;
}

void hand_off(Processor& processor) {
  if (!processor.queue.empty() && !is_surplus(processor)) {
    std::unique_lock lock(lists.lock);
    Machine* machine = pop_machine();
    lock.unlock();
    if (machine != nullptr) return machine->give(processor);
  }
  GoroutineList left;
  if (Goroutine* next = processor.queue.pop_next()) left.push(*next);
  while (Goroutine* goroutine = processor.queue.pop()) left.push(*goroutine);
  global_queue.push(left);
  make_idle(processor);
  if (has_work_for_anyone() || polling_until == kNotPolling) wake_processor();
}

void set_procs(int count) {
  const std::lock_guard lock(lists.lock);
  procs = count;
  for (int i = 0; i < idle.processors; ++i) lists.processors[static_cast<std::size_t>(i)]->is_put_away = true;
  // The count of idle Ps is read without the lock, so it must not pass through zero.
  std::size_t kept = 0;
  for (Processor* processor : all_processors()) {
    if (!processor->is_put_away || is_surplus(*processor)) continue;
    processor->is_put_away = false;
    lists.processors[kept++] = processor;
  }
  idle.processors = static_cast<int>(kept);
}

Processor* take_put_away_processor() {
  const std::lock_guard lock(lists.lock);
  for (Processor* processor : all_processors()) {
    if (std::exchange(processor->is_put_away, false)) return processor;
  }
  return nullptr;
}

std::size_t count_put_away_processors() {
  const std::lock_guard lock(lists.lock);
  return static_cast<std::size_t>(std::ranges::count_if(all_processors(), &Processor::is_put_away));
}

int idle_machine_count() { return lists.machine_count; }

bool is_starved_of_threads() { return idle.processors >= procs && !global_queue.empty(); }

bool is_anyone_polling() { return polling_until != kNotPolling; }

}  // namespace weft::rt
