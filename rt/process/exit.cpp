#include "rt/process/exit.hpp"

#include <dlfcn.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <mutex>

#include "base/metadata.hpp"
#include "base/signal/thread_state.hpp"
#include "base/tools/memory.hpp"
#include "base/tools/race.hpp"
#include "rt/debug/dying.hpp"
#include "rt/goroutine/goroutine.hpp"
#include "rt/host/host.hpp"
#include "rt/process/leak_roots.hpp"
#include "rt/sched/halt.hpp"
#include "rt/sched/machine.hpp"
#include "rt/sched/processor.hpp"

namespace weft::rt {
namespace {

using base::Nanos;

constexpr Nanos kHaltPatience = 3 * base::kSecond;
constexpr Nanos kStreamPatience = base::kSecond;
constexpr Nanos kLongPatience = base::kSecond;  // for a wait that some other thread might end

struct Hook {
  void (*call)();
  Hook* older;
};

constinit std::atomic<Hook*> hooks{nullptr};
constinit std::atomic<pid_t> process{0};  // once the runtime has started
constinit std::atomic<pid_t> exiting_thread{0};
constinit std::atomic<bool> has_halted{false};
constinit std::atomic<bool> is_reprieved{false};  // by the exiting thread itself
// Keeps sysmon from halting goroutines just as a reprieve begins, which nobody would undo.
constinit base::SpinLock reprieve_lock;

// A goroutine that is waiting in a write counts as stopped, though it may have the stream locked.
bool lock_stream(std::FILE* stream) {
  for (const Nanos until = base::now() + kStreamPatience; ftrylockfile(stream) != 0; base::yield_thread()) {
    if (base::now() > until) return false;
  }
  return true;
}

void halt() {
  const bool has_out = lock_stream(stdout);
  const bool has_err = lock_stream(stderr);
  halt_goroutines(kHaltPatience);
  if (has_err) funlockfile(stderr);
  if (has_out) funlockfile(stdout);
  base::race::acquire_all();
  show_goroutines_to_lsan();
  base::tools::ReadsAnything::await_all();
}

void prepare_to_exit() {
  if (process != getpid() || defer_to_dying_thread()) return;
  const pid_t self = base::thread_id();
  if (pid_t first = 0; !exiting_thread.compare_exchange_strong(first, self) && first != self) base::sleep_for_ever();
  // A thread with a P is here only from a signal handler, and is in no state to wait for goroutines.
  if (current_processor() != nullptr) base::Critical::enter();
  while (Hook* hook = detail::thread_state().critical == 0 ? hooks.load() : nullptr) {
    if (hooks.compare_exchange_strong(hook, hook->older)) hook->call();
  }
  if (has_halted) return;
  halt();
  defer_to_dying_thread();
  scheduler_host().account().runs_destructors = true;  // so that make() does not wait for those of dead objects
  has_halted = true;
}

using Exit = void (*)(int);

Exit libc_exit() {
  static const auto next = reinterpret_cast<Exit>(dlsym(RTLD_NEXT, "exit"));
  return next;
}

bool can_leave_goroutine() {
  const detail::ThreadState& thread = detail::thread_state();
  return thread.goroutine != nullptr && thread.critical == 0 && !thread.allocating && process == getpid() &&
         thread.goroutine->stack.range().contains(__builtin_frame_address(0));
}

// A goroutine exits from inside blocking(), where it needs no P and the destructors have a whole thread's stack.
[[noreturn]] void leave(int status) {
  const auto finish = [status, next = libc_exit()] {
    prepare_to_exit();
    next(status);
  };
  can_leave_goroutine() ? detail::call_blocking(finish) : finish();
  __builtin_unreachable();
}

struct MainThreadWatch {
  ~MainThreadWatch() { prepare_to_exit(); }
};

// Before main, since that thread may never use weft itself.
[[gnu::constructor]] void watch_main_thread() {
  libc_exit();
  if (base::thread_id() != getpid()) return;
  // A child that another thread forks has libc's record of this, but not the thread.
  base::tools::allocate_for_good([] { [[maybe_unused]] static thread_local const MainThreadWatch watch; });
}

// Names the thread's current wait, if that is on a futex and has no deadline; otherwise 0.
std::uint64_t endless_wait_of(pid_t thread) {
  const std::optional<base::SleepingCall> sleeping = base::read_sleeping_call(thread);
  if (!sleeping || sleeping->call.number != SYS_futex || sleeping->call.arguments[3] != 0) return 0;
  const std::optional<base::ThreadStatus> status = base::read_thread_status(thread);
  return status ? status->switches : 0;
}

// Whether one of the runtime's other threads runs, or waits for a CPU. It may be about to release a lock of libc's, or
// to end a pause.
bool is_any_thread_at_work() {
  const auto is_at_work = [](pid_t thread) {
    if (thread == 0 || thread == base::thread_id()) return false;
    const std::optional<base::ThreadStatus> status = base::read_thread_status(thread);
    return status && !status->asleep && !status->exited;
  };
  for (const Machine* machine = newest_machine(); machine != nullptr; machine = machine->older) {
    if (is_at_work(machine->thread)) return true;
  }
  for (const ServiceThread* service = newest_service_thread(); service != nullptr; service = service->older) {
    if (is_at_work(service->thread)) return true;
  }
  return is_machine_starting();
}

}  // namespace

void watch_for_exit() {
  process = getpid();
  // glibc lets a handler call exit again, which carries on with the remaining handlers.
  on_exit([](int status, void* /*unused*/) { can_leave_goroutine() ? leave(status) : prepare_to_exit(); }, nullptr);
}

void before_exit(void (*hook)()) {
  auto* added = base::new_metadata<Hook>(Hook{hook, hooks});
  while (!hooks.compare_exchange_weak(added->older, added)) {
  }
}

bool has_halted_for_exit() { return has_halted && !is_reprieved && exiting_thread == base::thread_id(); }

Nanos patience_at_exit() {
  // A goroutine that is exiting is on one of the runtime's threads, and then the main thread is the host's one.
  const bool is_alone = base::count_threads() == thread_count() + base::tools::tool_threads() + 1;
  return is_alone ? 20 * base::kMillisecond : kLongPatience;
}

Reprieve::Reprieve() {
  const base::Critical critical;
  const std::lock_guard lock(reprieve_lock);
  is_reprieved = true;
  end_halt();
}

Reprieve::~Reprieve() {
  halt();
  is_reprieved = false;
}

bool watch_exiting_thread(Nanos now) {
  static constinit std::uint64_t last_wait = 0;
  static constinit Nanos since = 0;
  if (!has_halted || is_reprieved || is_dying()) return false;
  const std::uint64_t wait = endless_wait_of(exiting_thread);
  if (std::exchange(last_wait, wait) != wait || wait == 0) {
    since = now;
    const std::lock_guard lock(reprieve_lock);
    if (!is_halted && !is_reprieved) begin_halt();
  } else if (is_halted && now - since > patience_at_exit()) {
    // The wait may have ended during the look at the others.
    if (now - since > kLongPatience || (!is_any_thread_at_work() && endless_wait_of(exiting_thread) == wait))
      end_halt();
  }
  return !is_halted;
}

}  // namespace weft::rt

extern "C" [[gnu::weak, gnu::used]] void exit(int status) noexcept { weft::rt::leave(status); }
