#include "base/signal/signal_stack.hpp"

#include <sys/mman.h>

#include <cerrno>
#include <system_error>

namespace weft::base {

SignalStack::SignalStack()
    : mapping_(mmap(nullptr, kGuardSize + kSize, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0)) {
  if (mapping_ == MAP_FAILED) {
    throw std::system_error(errno, std::generic_category(), "weft: cannot map a signal stack");
  }
  const stack_t stack{.ss_sp = static_cast<char*>(mapping_) + kGuardSize, .ss_flags = 0, .ss_size = kSize};
  if (mprotect(stack.ss_sp, kSize, PROT_READ | PROT_WRITE) != 0 || sigaltstack(&stack, &previous_) != 0) {
    const int error = errno;
    munmap(mapping_, kGuardSize + kSize);
    throw std::system_error(error, std::generic_category(), "weft: cannot set up a signal stack");
  }
}

SignalStack::~SignalStack() {
  // The kernel refuses while the thread runs on this stack, as when a handler calls exit.
  if (sigaltstack(&previous_, nullptr) == 0) munmap(mapping_, kGuardSize + kSize);
}

}  // namespace weft::base
