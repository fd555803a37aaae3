// Crashes, and prints its own traceback from the handler. With an argument, allocating crashes too from then on.
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>

#include "base/traceback.hpp"

namespace {

volatile bool heap_is_broken = false;

void report(int /*signal*/) {
  std::array<std::uintptr_t, weft::base::kMaxStackDepth> pcs{};
  const std::size_t count = weft::base::unwind_here(pcs);
  const auto print = [](std::string_view text) {
    if (write(STDOUT_FILENO, text.data(), text.size()) < 0) _exit(1);
  };
  weft::base::write_traceback(print, {.id = 1, .state = "running", .pcs = {pcs.data(), count}}, {.dying = true});
  _exit(0);
}

[[gnu::noinline]] void stumble() {
  raise(SIGSEGV);
  _exit(2);
}

}  // namespace

[[gnu::noinline]] void* operator new(std::size_t size) {
  if (heap_is_broken) std::abort();
  return std::malloc(size);
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }

int main(int argc, char** /*argv*/) {
  static std::array<std::byte, std::size_t{48} * 1024> stack;
  const stack_t alternate{.ss_sp = stack.data(), .ss_flags = 0, .ss_size = stack.size()};
  struct sigaction action {};
  action.sa_handler = report;
  action.sa_flags = SA_ONSTACK;
  sigaltstack(&alternate, nullptr);
  sigaction(SIGSEGV, &action, nullptr);
  heap_is_broken = argc > 1;
  stumble();
}
