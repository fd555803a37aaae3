#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <weft/base/thread_state.hpp>

#include "base/signal/system_call.hpp"

namespace weft::rt {

// A system call without the cost of libc's cancellation point. Returns its result, or the error number negated.
template <class... Arguments>
long raw_call(long number, Arguments... arguments) {
  const auto [a, b, c, d, e, f] = base::make_system_call(number, arguments...).arguments;
  const long result = syscall(number, a, b, c, d, e, f);
  return result == -1 ? -errno : result;
}

}  // namespace weft::rt
