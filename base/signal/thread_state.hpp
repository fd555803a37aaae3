// What /proc tells about another thread of this process. No malloc and no lock.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>

#include "base/signal/signal_set.hpp"
#include "base/signal/system_call.hpp"

namespace weft::base {

struct SleepingCall {
  SystemCall call;
  std::uintptr_t sp = 0;
  std::uintptr_t pc = 0;

  // Whether the call is a sigwait that would take `signal`.
  [[nodiscard]] bool waits_for(int signal) const;
};

// The system call that the thread is asleep in. Nothing if it runs, or if /proc does not say.
std::optional<SleepingCall> read_sleeping_call(pid_t tid);

struct ThreadStatus {
  bool exited = false;
  bool asleep = false;
  SignalSet blocked = 0;
  std::uint64_t switches = 0;  // Times that it has left a CPU.
};

// Nothing if /proc does not say.
std::optional<ThreadStatus> read_thread_status(pid_t tid);

// All those of the process, or 0 if /proc does not say.
int count_threads();

}  // namespace weft::base
