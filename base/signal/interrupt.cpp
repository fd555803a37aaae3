#include "base/signal/interrupt.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <mutex>

#include "base/os.hpp"
#include "base/signal/chained_handler.hpp"
#include "base/signal/handler.hpp"
#include "base/signal/pending_call.hpp"
#include "base/signal/shared_stub.hpp"
#include "base/signal/tsan_gate.hpp"
#include "base/tools/memory.hpp"

namespace weft::base {
namespace {

ChainedHandler handler;  // Its address marks the runtime's signals.
std::atomic<InterruptHook> interrupt_hook = nullptr;
std::atomic<InterruptHook> freeze_hook = nullptr;
std::atomic<TickHook> tick_hook = nullptr;
std::atomic<bool> libc_is_understood = false;

// The kernel carries 48 bytes of a siginfo, of which sigqueue's fields take 32.
constexpr std::size_t kSightingOffset = 32;
static_assert(kSightingOffset + sizeof(Sighting) <= 48);

// Gives a signal from another source to the host's handler. It interrupts a call as that handler would have.
bool forward_to_host(siginfo_t* info, ucontext_t& context) {
  if (!has_handler(handler.host_action())) return false;
  if (machine::is_fresh_result(context)) machine::settle(context);
  if ((handler.host_action().sa_flags & SA_RESTART) == 0) cancel_restart(context);
  return handler.forward(info, &context);
}

void handle_signal(int /*signal*/, siginfo_t* info, void* frame) {
  const KeepErrno keep_errno;
  ucontext_t& context = *static_cast<ucontext_t*>(frame);
  // What follows tests registers that the interrupted code may never have set.
  const std::span registers = machine::general_registers(context);
  tools::allow({reinterpret_cast<std::uintptr_t>(registers.data()), registers.size_bytes()});
  if (observe_stub_probe(context)) return;

  Sighting sighting;
  if (info->si_code == SI_QUEUE && info->si_value.sival_ptr == &handler) {
    std::memcpy(static_cast<void*>(&sighting), reinterpret_cast<char*>(info) + kSightingOffset, sizeof sighting);
  } else if (info->si_code == SI_TIMER && info->si_value.sival_ptr == &handler) {
    tick_hook.load()(1 + info->si_overrun);
  } else if ((info->si_code != SI_TIMER || info->si_value.sival_ptr != &interrupt_hook) &&
             forward_to_host(info, context)) {
    return;
  }
  // A signal that the host would have ignored is treated as the runtime's, so it too cuts nothing short.
  escape_if_in_unmasked_call(context);

  PendingCall call(context, sighting);
  Interruption interruption(context, call);
  do {
    if (const InterruptHook hook = freeze_hook) hook(interruption);
    if (const InterruptHook hook = interrupt_hook) hook(interruption);
  } while (!call.leave_to_kernel() && call.resume(0));
}

}  // namespace

bool Interruption::in_call() const { return call_.pending(); }

void Interruption::finish_call() {
  // SIGURG stays blocked unless the host has a use for it.
  const SignalSet held = has_handler(handler.host_action()) ? 0 : signal_bit(SIGURG);
  while (call_.pending()) {
    const InterruptHook hook = call_.resume(held) ? freeze_hook.load() : nullptr;
    if (hook != nullptr) hook(*this);
  }
}

void ensure_handler() {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  if (install_behind_gate(handler, SIGURG, handle_signal)) libc_is_understood = learn_shared_stub();
}

void install_interrupt_handler(InterruptHook on_interrupt) {
  interrupt_hook = on_interrupt;
  ensure_handler();
}

void remove_interrupt_handler() { handler.uninstall(); }

void set_freeze_hook(InterruptHook hook) { freeze_hook = hook; }

void set_tick_hook(TickHook hook) { tick_hook = hook; }

sigevent tick_event(pid_t tid) {
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = SIGURG;
  event.sigev_value.sival_ptr = &handler;
  event._sigev_un._tid = tid;
  return event;
}

void send_interrupt(pid_t tid, const Sighting& sighting) {
  const KeepErrno keep_errno;
  siginfo_t info{};
  info.si_signo = SIGURG;
  info.si_code = SI_QUEUE;
  info.si_pid = getpid();
  info.si_value.sival_ptr = &handler;
  std::memcpy(reinterpret_cast<char*>(&info) + kSightingOffset, &sighting, sizeof sighting);
  syscall(SYS_rt_tgsigqueueinfo, info.si_pid, tid, SIGURG, &info);
}

void interrupt_thread(pid_t tid) {
  const KeepErrno keep_errno;
  const std::optional<SleepingCall> sleeping = read_sleeping_call(tid);
  if (!sleeping) {
    send_interrupt(tid, {});
  } else if (!sleeping->waits_for(SIGURG)) {
    send_interrupt(tid, Sighting(*sleeping));
  }
}

void interrupt_running_thread(pid_t tid) {
  if (libc_is_understood) {
    send_interrupt(tid, {});
  } else {
    interrupt_thread(tid);
  }
}

void interrupt_self_after(std::chrono::microseconds delay) {
  [[gnu::tls_model("initial-exec")]] static constinit thread_local int timer = -1;
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = SIGURG;
  event.sigev_value.sival_ptr = &interrupt_hook;  // weft's own, but not a tick
  event._sigev_un._tid = gettid();
  if (timer < 0 && syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer) != 0) return;
  const itimerspec when{.it_interval = {}, .it_value = {0, std::chrono::nanoseconds(delay).count()}};
  syscall(SYS_timer_settime, timer, 0, &when, nullptr);
}

}  // namespace weft::base
