#include "base/signal/tsan_gate.hpp"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include <array>
#include <cerrno>
#include <climits>

#include "base/os.hpp"
#include "base/peek.hpp"
#include "base/signal/machine.hpp"
#include "base/signal/thread_state.hpp"
#include "base/signal/unmasked_call.hpp"
#include "base/system_code.hpp"
#include "base/tools/race.hpp"

namespace weft::base {

// glibc's other name for sigaction, which the tool does not intercept.
int libc_sigaction(int signal, const struct sigaction* action, struct sigaction* previous) asm("__sigaction");

namespace {

constinit ChainedHandler::Function gated_handler = nullptr;
constinit ChainedHandler::Function tsan_handler = nullptr;
constinit Range tsan_code;  // Where the tool is linked statically, that is all of the program.
// The tool holds all its locks across fork. Its own handlers, being older, run inside those that set this.
[[gnu::tls_model("initial-exec")]] constinit thread_local volatile bool is_forking = false;

// The tool does the waiting for a static's initialiser and for call_once. Its own locks wait for a word that is zero.
bool awaits_initialiser(const ucontext_t& context) {
  const std::optional<SystemCall> call = machine::call_ahead(context);
  return call && call->number == SYS_futex && static_cast<int>(call->arguments[1]) == FUTEX_WAIT_PRIVATE &&
         static_cast<std::uint32_t>(call->arguments[2]) != 0;
}

bool can_stop_at(const ucontext_t& context) {
  const KeepErrno keep;
  const std::uintptr_t pc = machine::pc(context);
  if (is_forking || !is_readable(pc)) return false;
  if (tsan_code.contains(pc)) return awaits_initialiser(context);
  if (!is_system_code(pc) || machine::call_ahead(context)) return true;
  const long result = machine::result(context);
  return machine::is_fresh_result(context) && (result == -EINTR || (result > 0 && result <= INT_MAX));
}

void handle_late(int signal, siginfo_t* info, void* /*stale*/) {
  const KeepErrno keep;
  const race::Unwatched unwatched;
  ucontext_t context{};
  getcontext(&context);
  gated_handler(signal, info, &context);
}

// Until it knows where the thread is, this must call nothing that the tool intercepts, not even memset.
void handle_at_gate(int signal, siginfo_t* info, void* frame) {
  // The tool keeps a copy of the context for good, in which the leak detector would find stale pointers.
  static constinit ucontext_t blank{};
  struct sigaction current;
  libc_sigaction(signal, nullptr, &current);
  // A host's newer handler chains to this one, and the tool has had its turn.
  if (current.sa_sigaction != handle_at_gate) return handle_late(signal, info, frame);
  const auto& context = *static_cast<ucontext_t*>(frame);
  if (is_in_unmasked_call(context)) return gated_handler(signal, info, frame);  // It jumps to the handler below it.
  if (!can_stop_at(context)) return tsan_handler(signal, info, &blank);
  const race::Unwatched unwatched;
  gated_handler(signal, info, frame);
}

}  // namespace

bool install_behind_gate(ChainedHandler& chain, int signal, ChainedHandler::Function handler) {
  if (!race::is_on()) return chain.install(signal, handler);
  gated_handler = handler;
  if (!chain.install(signal, handle_late)) return false;
  find_system_code();
  pthread_atfork([] { is_forking = true; }, [] { is_forking = false; }, [] { is_forking = false; });
  tsan_code = code_around(reinterpret_cast<std::uintptr_t>(tools::tsan_init));
  struct sigaction action {};
  libc_sigaction(signal, nullptr, &action);
  tsan_handler = action.sa_sigaction;
  action.sa_sigaction = handle_at_gate;
  libc_sigaction(signal, &action, nullptr);
  chain.note_front(handle_at_gate);
  return true;
}

// It is nearly always asleep, in a call that the tool makes without libc. A forked child may have two.
bool is_tsan_thread(pid_t tid) {
  static constinit std::array<pid_t, 2> known{};  // Freezes take turns.
  if (!race::is_on()) return false;
  if (tid == known[0] || tid == known[1]) return true;
  const std::optional<SleepingCall> sleeping = read_sleeping_call(tid);
  if (!sleeping || sleeping->call.number != SYS_nanosleep || !tsan_code.contains(sleeping->pc)) return false;
  const std::optional<ThreadStatus> status = read_thread_status(tid);
  if (!status || (status->blocked & signal_bit(SIGURG)) == 0) return false;
  known = {tid, known[0]};
  return true;
}

}  // namespace weft::base
