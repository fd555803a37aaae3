// Switching stacks, over Boost.Context.
//
// A context is the lowest address in use on a suspended stack. The callee-saved registers lie just above it, so
// [context, top of the stack) holds everything that the suspended code can still read.
#pragma once

#include <cstddef>

namespace weft::base {

struct Transfer {
  void* from;  // The context that was suspended by the switch.
  void* data;
};

// A new context, and every address that making one handles, lies within this much of `top`.
#if defined(__x86_64__)
inline constexpr std::size_t kNewContextBytes = 128;
#else
inline constexpr std::size_t kNewContextBytes = 256;
#endif

// Prepares the `size` bytes below `top` so that the first switch to the result calls `entry`, which must not return.
// Unwinders stop at `entry`.
void* make_context(void* top, std::size_t size, void (*entry)(Transfer)) noexcept;

// Suspends the caller and resumes `to`, which is used up. Returns when someone switches back, perhaps on another
// thread.
Transfer switch_context(void* to, void* data) noexcept asm("weft_switch_context");

// Calls `body` with a context that stands for the caller. Until `body` returns, any thread may scan and unwind it like
// a suspended one. It cannot be switched to.
void with_saved_context(void (*body)(void* context, void* arg), void* arg);

// Where `context` keeps its registers, in the order that base/cpu/context_*.S describe. Null if it has never run.
const void* saved_registers(const void* context) noexcept;

}  // namespace weft::base
