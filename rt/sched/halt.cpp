#include "rt/sched/halt.hpp"

#include <atomic>

#include "base/random.hpp"
#include "base/signal/interrupt.hpp"
#include "base/tools/present.hpp"
#include "rt/sched/machine.hpp"
#include "rt/sched/ready.hpp"
#include "rt/sched/sysmon.hpp"

namespace weft::rt {
namespace {

using base::Nanos;

// A goroutine is less likely to hold a lock at a safepoint, so it has this long to come to one.
constexpr Nanos kGrace = base::kMillisecond;
// One that is never seen outside libc, as in a loop of large memcpys, is stopped there after all.
constexpr int kMostLooksInLibc = 5000;
// AddressSanitizer's malloc is so slow that a loop around it may be outside for only one look in thousands.
constexpr int kMostLooksUnderAsan = 100'000;
constexpr Nanos kHaltLookPeriod = 20 * base::kMicrosecond;

constinit std::atomic<int> looks_left{0};

void urge(Processor& processor, bool by_signal) {
  processor.interrupt();
  if (processor.lender != nullptr && processor.lender.exchange(nullptr) != nullptr) return hand_off(processor);
  const Machine* machine = processor.machine;
  const pid_t thread = machine != nullptr ? +machine->thread : 0;
  if (by_signal && thread != 0) base::interrupt_thread(thread);
}

// Returns whether there was one.
bool run_one_out_of_libc() {
  Processor* processor = looks_left > 0 ? take_put_away_processor() : nullptr;
  if (processor == nullptr) return false;
  Goroutine* goroutine = global_queue.pop_first(
      [](const Goroutine& queued) { return queued.is_bound && queued.machine->is_stopped_in_libc; });
  goroutine != nullptr ? goroutine->machine->give(*processor) : hand_off(*processor);
  return goroutine != nullptr;
}

}  // namespace

void halt_goroutines(Nanos patience) {
  const base::Critical critical;
  const Nanos start = base::now();
  looks_left = base::tools::has_asan() ? kMostLooksUnderAsan : kMostLooksInLibc;
  begin_halt();
  const Processor* own = current_processor();
  for (Nanos now = start; now < start + patience; now = base::now()) {
    for (Processor* processor : all_processors()) {
      if (processor != own) urge(*processor, now >= start + kGrace);
    }
    const bool are_all_stopped = count_put_away_processors() + (own != nullptr ? 1 : 0) == all_processors().size();
    if (are_all_stopped && !run_one_out_of_libc()) break;
    base::sleep_for(kHaltLookPeriod);
  }
  looks_left = 0;
}

void begin_halt() {
  set_halted(true);
  hurry_sysmon();
}

void end_halt() {
  const base::Critical critical;
  set_halted(false);
  wake_processor();
}

bool let_run_out_of_libc() {
  if (looks_left <= 0 || looks_left-- <= 0) return false;
  // A loop may be outside for a hundredth of its time, and on a busy machine the halting thread seldom gets to look.
  base::interrupt_self_after(std::chrono::microseconds(10 + base::random_below(30)));
  return true;
}

}  // namespace weft::rt
