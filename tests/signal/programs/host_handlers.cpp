// A host that has handlers of its own before the runtime installs any. Ends by a fault that nobody handles.
#include <sys/mman.h>
#include <sys/resource.h>

#include <array>
#include <cerrno>
#include <cstdio>

#include "base/signal/chained_handler.hpp"
#include "tests/signal/worker.hpp"

using namespace weft::base;
using namespace weft::test;

namespace {

ChainedHandler fault_handler;
volatile std::sig_atomic_t had_own_mask = 0;

const char* read_until_host_signal(bool interrupt_first) {
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0) return "no pipe";
  int error = 0;
  Worker worker([&] { error = read(ends[0], &error, 1) < 0 ? errno : 0; });
  worker.wait_until_asleep();
  if (interrupt_first) {
    interrupts_handled = 0;
    interrupt_thread(worker.tid());
    wait_until([] { return interrupts_handled > 0; });
    worker.wait_until_asleep();
  }
  tgkill(getpid(), worker.tid(), SIGURG);
  worker.join();
  return error == EINTR ? "EINTR" : "not interrupted";
}

void fault_twice() {
  struct sigaction action {};
  action.sa_flags = static_cast<int>(SA_SIGINFO | SA_RESETHAND);
  sigaddset(&action.sa_mask, SIGUSR1);
  action.sa_sigaction = [](int, siginfo_t* info, void*) {
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, nullptr, &mask);
    had_own_mask = sigismember(&mask, SIGUSR1) - sigismember(&mask, SIGUSR2);
    mprotect(info->si_addr, 1, PROT_WRITE);
  };
  sigaction(SIGSEGV, &action, nullptr);
  fault_handler.install(SIGSEGV, [](int, siginfo_t* info, void* context) {
    if (!fault_handler.forward(info, context)) fault_handler.raise_default();
  });

  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  for (int round = 0; round < 2; ++round) {
    void* const page = mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *static_cast<volatile char*>(page) = 1;
    std::printf("the host's fault handler ran under its own mask: %d\n", had_own_mask);
    static_cast<void>(std::fflush(stdout));
  }
}

}  // namespace

int main() {
  const HostHandler host(SIGURG, 0);
  install_interrupt_handler(finish_interrupted_call);
  {
    const Storm storm(interrupt_thread);
    wait_until([] { return interrupts_handled >= 10; });
  }
  std::printf("ours reached the host: %d\n", HostHandler::calls.load());
  std::printf("read: %s\n", read_until_host_signal(false));
  std::printf("read while it is being finished: %s\n", read_until_host_signal(true));
  fault_twice();
}
