#pragma once

#include <sys/syscall.h>

#include <cstdint>

#include "base/signal/system_call.hpp"

namespace weft::base {

// A system call without libc's cancellation point, and with errno left alone. Returns its result, or the error number
// negated. It is inline because the kernel's defences make each function return that follows a call mispredict.
template <class... Arguments>
[[gnu::always_inline]] inline long raw_call(long number, Arguments... arguments) {
  const auto words = make_system_call(number, arguments...).arguments;
  const std::uintptr_t a = words[0], b = words[1], c = words[2], d = words[3], e = words[4], f = words[5];
#if defined(__x86_64__)
  register std::uintptr_t r10 asm("r10") = d;
  register std::uintptr_t r8 asm("r8") = e;
  register std::uintptr_t r9 asm("r9") = f;
  asm volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9) : "rcx", "r11", "memory");
  return number;
#else
  register long x8 asm("x8") = number;
  register std::uintptr_t x0 asm("x0") = a;
  register std::uintptr_t x1 asm("x1") = b;
  register std::uintptr_t x2 asm("x2") = c;
  register std::uintptr_t x3 asm("x3") = d;
  register std::uintptr_t x4 asm("x4") = e;
  register std::uintptr_t x5 asm("x5") = f;
  asm volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
  return static_cast<long>(x0);
#endif
}

}  // namespace weft::base
