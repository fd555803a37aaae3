#include "rt/process/fork.hpp"

#include <pthread.h>

#include "base/fork.hpp"
#include "gc/mutator.hpp"

namespace weft::rt {
namespace {

// The checks are on the paths that plain threads take, so the child's thread becomes one.
void enter_child() {
  base::is_forked_child = true;
  detail::ThreadState& thread = detail::thread_state();
  thread.goroutine = thread.aside = nullptr;
  if (thread.mutator != nullptr) thread.mutator->detach();
}

}  // namespace

void watch_for_fork() { pthread_atfork(nullptr, nullptr, enter_child); }

}  // namespace weft::rt
