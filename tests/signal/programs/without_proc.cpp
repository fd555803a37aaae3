// With no descriptor to spare, nothing in /proc can be opened.
#include <poll.h>
#include <sys/resource.h>

#include <cstdio>

#include "base/memory_map.hpp"
#include "base/signal/freeze.hpp"
#include "tests/signal/storm.hpp"

using namespace weft::base;
using namespace weft::test;

int main() {
  const rlimit none{};
  setrlimit(RLIMIT_NOFILE, &none);
  install_interrupt_handler(ignore_interrupt);
  const Storm storm(interrupt_thread);
  int cut = 0;
  while (interrupts_handled < 50) cut += usleep(2000) != 0 || poll(nullptr, 0, 2) != 0 ? 1 : 0;
  const bool frozen = Freeze([](pid_t) { return false; }).complete();
  const bool visited = visit_writable_memory({}, [](Range) {});
  std::printf("cut %d, frozen %d, visited %d\n", cut, static_cast<int>(frozen), static_cast<int>(visited));
}
