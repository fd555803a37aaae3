// From a stack to its program counters, by the unwind tables: no frame pointers are needed.
//
// Every PC here lies inside the instruction that its frame is executing. For a call that is the return address less
// one, so it symbolises to the line of the call and not to the line after. Stacks are listed innermost first.
//
// A list ends at a throw that a signal has interrupted, since that may be halfway through overwriting its callers'
// registers.
//
// Unwinding allocates nothing and, from glibc 2.35 on, takes no lock, so it is safe in a signal handler.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <weft/base/function_ref.hpp>

struct _Unwind_Context;  // NOLINT(*-reserved-identifier,cert-dcl*): the unwinder's name

namespace weft::base {

using Pcs = std::span<const std::uintptr_t>;

// The frames that tracebacks and profiles keep of a stack.
inline constexpr std::size_t kMaxStackDepth = 128;

// The PC for a result of __builtin_return_address.
inline std::uintptr_t call_site(const void* return_address) {
  return reinterpret_cast<std::uintptr_t>(return_address) - 1;
}

// Fills `pcs` with the caller's stack, as far as it fits, and returns the count.
std::size_t unwind_here(std::span<std::uintptr_t> pcs);

struct SampleOptions {
  bool from_signal = false;    // Starts at the code that a signal interrupted, leaving out its handler.
  std::uintptr_t stop_at = 0;  // A function that is left out, with its callers.
};

// The same for a profiler, which may have stopped the thread at any instruction.
std::size_t unwind_for_sample(std::span<std::uintptr_t> pcs, SampleOptions options);

// The same for a context of base/context.hpp, which must stay suspended meanwhile. Its stack is only read.
std::size_t unwind_suspended(const void* context, std::span<std::uintptr_t> pcs);

// A frame's registers at its PC.
struct FrameState {
  std::uintptr_t pc;
  std::uintptr_t stack_pointer;
  std::uintptr_t frame_pointer;  // Whatever that register holds: the function may use it for anything.
  bool interrupted;              // By a signal, so no return address leads here.
};

std::size_t unwind_suspended(const void* context, std::span<FrameState> frames);

// Shows `visit` the unwinder's own view of each frame, until it returns false.
void each_suspended_frame(const void* context, FunctionRef<bool(_Unwind_Context*)> visit);

}  // namespace weft::base
