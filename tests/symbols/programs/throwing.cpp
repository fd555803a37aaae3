// Unwinds its own stack from a signal handler, over and over, while it throws.
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>

#include "base/unwind.hpp"

namespace {

std::atomic<int> walks{0};

void walk(int /*signal*/) {
  std::array<std::uintptr_t, 64> pcs{};
  walks += weft::base::unwind_here(pcs) != 0 ? 1 : 0;
}

[[gnu::noinline]] void throw_to_caller() { throw 1; }

[[gnu::noinline]] void catch_from_callee() {
  try {
    throw_to_caller();
  } catch (int) {
    return;
  }
}

}  // namespace

int main() {
  if (std::signal(SIGALRM, walk) == SIG_ERR) return 1;
  ualarm(100, 100);
  while (walks < 3000) catch_from_callee();
  ualarm(0, 0);
}
