// The counts and a flag share one word. Waiters set and clear the flag, under the lot's lock, since whoever brings the
// count to zero may not touch the group again.
#include <exception>
#include <weft/base/panic.hpp>
#include <weft/rt/wait_group.hpp>

#include "base/fatal.hpp"
#include "rt/host/host.hpp"
#include "rt/sync/lot.hpp"

namespace weft {

void WaitGroup::settle(std::int64_t state, std::int64_t change) {
  if (state < 0) {
    state_.fetch_sub(change, std::memory_order_relaxed);
    throw Panic(change < 0 ? "weft::WaitGroup: negative counter" : "weft::WaitGroup: the counter is too large");
  }
  rt::Lot(this, rt::WaitReason::kWaitGroup).release_all();
}

// A task that has been reclaimed is counted for ever, so the count proves nothing to a goroutine that is itself being
// reclaimed, or to the collector. At exit, and in a forked child, the tasks have stopped.
void WaitGroup::refuse_to_strand_tasks() const noexcept {
  const rt::Goroutine* self = rt::calling_goroutine();
  if (base::is_forked_child || (self != nullptr && self->is_evicted) || rt::scheduler_host().account().runs_destructors)
    return;
  base::fatal("a weft::WaitGroup is being destroyed{} with {} of its tasks unfinished; wait() for them first",
              std::uncaught_exceptions() != 0 ? ", by an exception," : "",
              (state_.load(std::memory_order_relaxed) & kTaskMask) / kTask);
}

void WaitGroup::block() {
  for (;;) {
    rt::Lot lot(this, rt::WaitReason::kWaitGroup);
    if (state_.fetch_or(kHasWaiters, std::memory_order_acquire) < kOne) {
      if (lot.front() == nullptr) state_.fetch_and(~kHasWaiters, std::memory_order_relaxed);
      return base::race::acquire_from_atomic(this);
    }
    lot.wait();
  }
}

}  // namespace weft
