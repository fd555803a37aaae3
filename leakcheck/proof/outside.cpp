#include "leakcheck/proof/outside.hpp"

#include <sys/auxv.h>
#include <unistd.h>

#include <algorithm>
#include <weft/rt/outcome.hpp>

#include "base/memory_map.hpp"
#include "base/signal/freeze.hpp"
#include "base/signal/interrupt.hpp"
#include "gc/mutator.hpp"
#include "leakcheck/proof/table.hpp"
#include "rt/sched/machine.hpp"

namespace weft::leakcheck {
namespace {

using base::Range;

// The kernel maps nothing within the first of these below the main thread's stack, and leaves it room for the second.
constexpr std::size_t kStackGap = base::kMiB;
constexpr std::size_t kUsualMainStack = 8 * base::kMiB;

class Skips {
 public:
  explicit Skips(const Outside& outside) : caller_stack_(outside.caller_stack) {
    for (const Range range : outside.skip) ranges_.add(range);
    ranges_.add(gc::arena.whole);
    ranges_.add(
        {reinterpret_cast<std::uintptr_t>(gc::arena.pages), gc::arena.heap.size / gc::kPageSize * sizeof(gc::Page)});
    gc::each_mutator([&](gc::Mutator& mutator) {
      ranges_.add({reinterpret_cast<std::uintptr_t>(&mutator), sizeof mutator});
      ranges_.add(mutator.marker.shelf().memory());
    });
    for (const rt::ServiceThread* service = rt::newest_service_thread(); service != nullptr; service = service->older)
      ranges_.add(service->stack);

    // A machine runs users' code only with a P or inside blocking(), and cannot get to either during a pause. One that
    // is exiting unmaps memory, so it has to stop too.
    for (const rt::Machine* machine = rt::newest_machine(); machine != nullptr; machine = machine->older) {
      if (const pid_t thread = machine->thread; thread != 0 && !machine->must_exit)
        machines_.add({thread, machine->is_in_blocking, machine->frames, machine->signal_stack});
    }
    std::sort(machines_.begin(), machines_.end(), [](const Known& a, const Known& b) { return a.thread < b.thread; });
    for (const Known& machine : machines_) {
      if (machine.runs_user_code) continue;
      ranges_.add(machine.frames);
      ranges_.add(machine.signal_stack);
    }
  }

  [[nodiscard]] bool is_idle_machine(pid_t thread) const {
    const Known* machine = find_machine(thread);
    return machine != nullptr && !machine->runs_user_code;
  }

  void add_dead_stack(pid_t thread, std::uintptr_t sp) {
    const std::uintptr_t lowest_live = sp - base::Interruption::kRedZone;
    if (const Known* machine = find_machine(thread); machine != nullptr && machine->frames.contains(lowest_live)) {
      ranges_.add(base::range_between(machine->frames.base, lowest_live));
      ranges_.add(machine->signal_stack);
    } else if (thread == getpid() && getauxval(AT_RANDOM) - sp < kUsualMainStack) {  // That is at the stack's top.
      ranges_.add({lowest_live - kStackGap, kStackGap});
    } else if (caller_stack_.contains(lowest_live)) {
      ranges_.add(base::range_between(caller_stack_.base, lowest_live));
    }
  }

  std::span<Range> finish() {
    ranges_.reserve(ranges_.size() + 1);
    ranges_.add(ranges_.memory());
    return {ranges_.begin(), ranges_.end()};
  }

 private:
  struct Known {
    pid_t thread;
    bool runs_user_code;
    Range frames;
    Range signal_stack;
  };

  [[nodiscard]] const Known* find_machine(pid_t thread) const {
    const Known* found = std::lower_bound(machines_.begin(), machines_.end(), thread,
                                          [](const Known& machine, pid_t wanted) { return machine.thread < wanted; });
    return found != machines_.end() && found->thread == thread ? found : nullptr;
  }

  Range caller_stack_;
  Table<Range> ranges_;
  Table<Known> machines_;
};

bool is_service_thread(pid_t thread) {
  const rt::ServiceThread* service = rt::newest_service_thread();
  while (service != nullptr && service->thread != thread) service = service->older;
  return service != nullptr;
}

[[gnu::noinline]] bool search(const Outside& outside, FunctionRef<void()> when_still, base::RangeVisitor visit) {
  Skips skips(outside);
  const base::Freeze freeze([&](pid_t thread) { return skips.is_idle_machine(thread); });
  // Of a thread that sleeps with the signal blocked, /proc shows only some registers, and any other could hold a
  // pointer.
  const auto is_partly_seen = [](const base::FrozenThread& thread) {
    return thread.state == base::FrozenThread::State::kAsleep;
  };
  if (!freeze.complete() || std::ranges::any_of(freeze.threads(), is_partly_seen)) return false;
  when_still();
  skips.add_dead_stack(base::thread_id(), reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)));
  for (const base::FrozenThread& thread : freeze.threads()) {
    if (thread.state == base::FrozenThread::State::kExited || is_service_thread(thread.tid)) continue;
    skips.add_dead_stack(thread.tid, thread.sp);
    visit({reinterpret_cast<std::uintptr_t>(thread.registers.data()), thread.registers.size_bytes()});
  }
  return base::visit_writable_memory(skips.finish(), visit) && freeze.complete();
}

}  // namespace

[[gnu::noinline]] bool search_outside(const Outside& outside, FunctionRef<void()> when_still,
                                      base::RangeVisitor visit) {
  __builtin_unwind_init();  // This may be a plain thread, whose registers are the program's.
  const bool is_whole = search(outside, when_still, visit);
  detail::keep_frame();
  return is_whole;
}

}  // namespace weft::leakcheck
