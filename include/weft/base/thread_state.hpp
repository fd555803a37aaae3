// What weft keeps for each thread, and the only ways to reach it.
//
// A goroutine may change threads in any call that can block, but compilers assume that a thread-local's address holds
// for a whole function, and under LTO across calls too. So each access reads the thread pointer afresh, in volatile
// assembly, and nobody keeps the result across such a call.
#pragma once

#include <cerrno>
#include <cstdint>

namespace weft::gc {
class Mutator;
}
namespace weft::rt {
struct Goroutine;
}

namespace weft::detail {

struct Run;

// An aligned, power-of-two range of addresses in one word, so that it is read whole: the base, plus log2 of the size in
// the low six bits. Zero holds nothing.
using Window = std::uintptr_t;

[[gnu::always_inline]] inline bool holds(Window window, const void* address) noexcept {
  return ((reinterpret_cast<std::uintptr_t>(address) ^ window) >> (window & 63U)) == 0;
}

struct ThreadState {
  Window quiet{};              // Ptrs here may be overwritten with no barrier. First, for quiet_window().
  Run* runs{};                 // where make() bumps; all empty unless a goroutine is running
  gc::Mutator* mutator{};      // the P that this thread holds, if any
  rt::Goroutine* goroutine{};  // null on plain threads, in the scheduler and inside blocking()
  rt::Goroutine* aside{};      // the goroutine that this thread is working for on its own stack, as in blocking()
  std::uint64_t random{};      // the state of base::random_below()
  int critical{};              // depth of runtime sections in which a signal may not stop the thread
  bool allocating{};           // likewise for the inline allocation path, which never nests
};

extern "C" [[gnu::tls_model("initial-exec")]] __thread ThreadState weft_thread_state;

#if defined(__x86_64__)

[[gnu::always_inline]] inline std::uintptr_t thread_state_offset() noexcept {
  std::uintptr_t offset = 0;
  asm("movq weft_thread_state@gottpoff(%%rip), %0" : "=r"(offset));
  return offset;
}

[[gnu::always_inline]] inline ThreadState& thread_state() noexcept {
  std::uintptr_t address = thread_state_offset();
  asm volatile("addq %%fs:0, %0" : "+r"(address));
  return *reinterpret_cast<ThreadState*>(address);
}

[[gnu::always_inline]] inline Window quiet_window() noexcept {
  Window window = 0;
  asm volatile("movq %%fs:(%1), %0" : "=r"(window) : "r"(thread_state_offset()));
  return window;
}

#elif defined(__aarch64__)

[[gnu::always_inline]] inline ThreadState& thread_state() noexcept {
  std::uintptr_t offset = 0;
  std::uintptr_t thread = 0;
  asm("adrp %0, :gottprel:weft_thread_state\n\tldr %0, [%0, #:gottprel_lo12:weft_thread_state]" : "=r"(offset));
  asm volatile("mrs %0, tpidr_el0" : "=r"(thread));
  return *reinterpret_cast<ThreadState*>(thread + offset);
}

[[gnu::always_inline]] inline Window quiet_window() noexcept {
  return *static_cast<volatile Window*>(&thread_state().quiet);
}

#else
#error "weft runs on x86-64 and aarch64"
#endif

// Orders the code around it as this thread's signal handlers see it.
[[gnu::always_inline]] inline void signal_fence() noexcept { __atomic_signal_fence(__ATOMIC_SEQ_CST); }

// libc declares its own accessor const, so compilers would read errno from the thread that a goroutine has left.
int* errno_location() noexcept;

}  // namespace weft::detail

#undef errno
#define errno (*::weft::detail::errno_location())
