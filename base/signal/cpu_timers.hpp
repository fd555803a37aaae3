// Interrupts each thread of the process whenever it has used so much CPU time.
//
// The timers send the runtime's own SIGURG, whose handler resumes any call that it interrupts. SIGPROF and
// ITIMER_PROF remain the host's.
#pragma once

#include <sys/types.h>

#include <ctime>
#include <map>
#include <weft/base/function_ref.hpp>

#include "base/os.hpp"

namespace weft::base {

// Runs in the signal handler. `ticks` is how many periods the signal stands for.
using TickHook = void (*)(int ticks);

// For one thread at a time.
class CpuTimers {
 public:
  // The hook may still be called just after the timers have gone.
  CpuTimers(Nanos period, TickHook hook);
  ~CpuTimers();
  CpuTimers(const CpuTimers&) = delete;
  CpuTimers& operator=(const CpuTimers&) = delete;

  // Gives a timer to each thread that lacks one. A thread that blocks the signal or waits for it is left alone, unless
  // it `is_runtimes`. Throws std::system_error.
  void refresh(FunctionRef<bool(pid_t)> is_runtimes);

 private:
  void add(pid_t tid);

  Nanos period_;
  std::map<pid_t, timer_t> timers_;
};

}  // namespace weft::base
