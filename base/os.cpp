#include "base/os.hpp"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <ctime>
#include <weft/base/thread_state.hpp>

#include "base/tools/memory.hpp"

[[gnu::noinline]] int* weft::detail::errno_location() noexcept {
  int* (*locate)() noexcept = __errno_location;
  asm volatile("" : "+r"(locate));  // Hides the const attribute, from LTO too.
  return locate();
}

namespace weft::base {

Nanos now() noexcept {
  timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * kSecond + time.tv_nsec;
}

void sleep_for(Nanos duration) noexcept {
  std::atomic<std::uint32_t> never_woken{0};
  futex_wait(never_woken, 0, now() + duration);
}

void sleep_for_ever() noexcept {
  for (std::atomic<std::uint32_t> never_woken{0};;) futex_wait(never_woken, 0);
}

void yield_thread() noexcept { sched_yield(); }

int current_cpu() noexcept { return sched_getcpu(); }

pid_t thread_id() noexcept { return gettid(); }

bool thread_exists(pid_t thread) noexcept {
  const KeepErrno keep;
  return syscall(SYS_tgkill, getpid(), thread, 0) == 0;
}

void futex_wait(std::atomic<std::uint32_t>& word, std::uint32_t expected, Nanos deadline) noexcept {
  const KeepErrno keep;
  const timespec until = to_timespec(deadline);
  syscall(SYS_futex, &word, FUTEX_WAIT_BITSET_PRIVATE, expected, deadline == kNever ? nullptr : &until, nullptr,
          FUTEX_BITSET_MATCH_ANY);
}

void futex_wake(std::atomic<std::uint32_t>* word, int threads) noexcept {
  const tools::ReadsAnything though_gone;  // The sleeper may have returned. The kernel does not read the word.
  const KeepErrno keep;
  syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, threads);
}

KeepErrno::KeepErrno() noexcept : saved_(errno) {}
KeepErrno::~KeepErrno() { errno = saved_; }

}  // namespace weft::base
