// The runtime's SIGURG: stops a thread wherever it is, without cutting short a call that it makes through libc.
// docs/signals.md gives the method and its limits.
#pragma once

#include <sys/types.h>
#include <ucontext.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <span>

#include "base/signal/machine.hpp"
#include "base/signal/signal_stack.hpp"

namespace weft::base {

class PendingCall;

// The state of an interrupted thread. It lives in the handler.
class Interruption {
 public:
  // A scan of the stack must start this many bytes below sp().
  static constexpr std::size_t kRedZone = machine::kRedZone;

  Interruption(ucontext_t& context, PendingCall& call) : context_(context), call_(call) {}

  // The code may be a host's signal handler, on the signal stack.
  [[nodiscard]] std::uintptr_t sp() const { return machine::sp(context_); }
  [[nodiscard]] std::uintptr_t pc() const { return machine::pc(context_); }
  [[nodiscard]] const ucontext_t& context() const { return context_; }

  // Memory that holds all the saved registers, vector ones too, for a conservative scan.
  [[nodiscard]] std::span<const std::uintptr_t> registers() const { return machine::all_registers(context_); }

  // Whether the thread was waiting in, or is about to enter, a system call that can block.
  [[nodiscard]] bool in_call() const;

  // Makes or resumes that call, for as long as it takes, and stores its result in the saved registers. The host's
  // signals interrupt it as usual; the runtime's wait until the handler returns.
  void finish_call();

 private:
  ucontext_t& context_;
  PendingCall& call_;
};

// `on_interrupt` runs with the host's signals blocked, and errno is restored after it. It may be called on any thread
// and with no request outstanding. If it leaves a call unfinished, the call goes on, and a later interrupt calls it
// again. Until the call is finished it may wait on a futex, but not in nanosleep, which erases the call's deadline.
// SIGURG from any other source goes to the handler that the host had installed.
void install_interrupt_handler(void (*on_interrupt)(Interruption&));
// Gives SIGURG back. Nobody may be interrupting anyone.
void remove_interrupt_handler();

// These use no malloc and no lock, keep errno, and may be called from any thread. Signals merge while one is pending,
// so repeat a request that gets no answer.

// First asks /proc what the thread is asleep in, which takes several times as long as the signal.
void interrupt_thread(pid_t tid);

// Skips /proc, if the handler can tell from this libc's instructions which call it interrupted.
void interrupt_running_thread(pid_t tid);

// For the handler, as the process ends: the thread's timer is never freed. `delay` is less than a second.
void interrupt_self_after(std::chrono::microseconds delay);

}  // namespace weft::base
