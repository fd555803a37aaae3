// Making goroutines runnable. All in critical sections, on any thread.
#pragma once

#include "rt/observe/status.hpp"
#include "rt/sched/idle.hpp"
#include "rt/sched/processor.hpp"
#include "rt/sched/shared_queue.hpp"

namespace weft::rt {

inline void ready_globally(Goroutine& goroutine) {
  base::refuse_if_forked();
  make_runnable(goroutine, current_processor());
  global_queue.push(goroutine);
  wake_processor();
}

// It runs next on this P, and inherits the time slice, so that two goroutines that talk share a cache and a turn.
inline void ready(Goroutine& goroutine) {
  Processor* processor = current_processor();
  if (processor == nullptr) [[unlikely]]
    return ready_globally(goroutine);
  make_runnable(goroutine, processor);
  if (Goroutine* displaced = processor->queue.replace_next(&goroutine)) {
    processor->queue.push(displaced);
    wake_processor();
  } else {
    watch_run_next();
  }
}

// It joins the back of this P's queue. The caller sees to wake_processor(), as the scheduler does after timers.
inline void ready_in_turn(Goroutine& goroutine) {
  Processor* processor = current_processor();
  if (processor == nullptr) [[unlikely]]
    return ready_globally(goroutine);
  make_runnable(goroutine, processor);
  processor->queue.push(&goroutine);
}

// As above, but it runs next if nobody else is to.
inline void ready_next_or_in_turn(Goroutine& goroutine) {
  Processor* processor = current_processor();
  if (processor == nullptr || processor->queue.peek_next().goroutine != nullptr) return ready_in_turn(goroutine);
  make_runnable(goroutine, processor);
  processor->queue.replace_next(&goroutine);
}

}  // namespace weft::rt
