// What differs between CPUs in a signal frame and a system call. See machine_x86_64.cpp and machine_aarch64.cpp.
#pragma once

#include <ucontext.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "base/signal/system_call.hpp"

namespace weft::base::machine {

// Bytes below the stack pointer that may hold live data, and bytes in the instruction that makes a system call.
#if defined(__x86_64__)
inline constexpr std::size_t kRedZone = 128;
inline constexpr std::size_t kCallSize = 2;
#elif defined(__aarch64__)
inline constexpr std::size_t kRedZone = 0;
inline constexpr std::size_t kCallSize = 4;
#else
#error "weft supports x86-64 and aarch64"
#endif

std::uintptr_t sp(const ucontext_t& context);
std::uintptr_t pc(const ucontext_t& context);

// The general registers, and those together with the vector registers.
std::span<const std::uintptr_t> general_registers(const ucontext_t& context);
std::span<const std::uintptr_t> all_registers(const ucontext_t& context);

// The call that the next instruction makes, if it makes one.
std::optional<SystemCall> call_ahead(const ucontext_t& context);

// Whether the call ahead may have been in the kernel, which moved the PC back to restart it.
bool may_be_rewound(const ucontext_t& context);

// Whether the last instruction made a system call, whose result no handler has settled.
bool is_fresh_result(const ucontext_t& context);
long result(const ucontext_t& context);

// A result overwrites one word of its call: the number on x86-64, the first argument on aarch64.
std::uintptr_t overwritten_word(const SystemCall& call);
SystemCall call_behind(const ucontext_t& context, std::uintptr_t overwritten);

// That word, if the instructions before the PC show where it came from.
std::optional<std::uintptr_t> trace_overwritten_word(const ucontext_t& context);

// Moves the PC from behind `call` to ahead of it.
void rewind(ucontext_t& context, const SystemCall& call);

// Moves the PC from ahead of a call to behind it.
void complete(ucontext_t& context, long result);

// Marks the result behind the PC as final, for a signal that arrives before the next instruction runs.
void settle(ucontext_t& context);

// After a call to an address that holds no code: moves back into the calling instruction, so that unwinding works.
void undo_call(ucontext_t& context);

// The first argument of the running weft_unmasked_call, which the context must be inside.
std::uintptr_t unmasked_call_argument(const ucontext_t& context);

}  // namespace weft::base::machine
