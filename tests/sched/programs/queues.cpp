// Prints the order in which a P would run 258 goroutines. The runtime is not started, so nobody else takes any.
#include <cstdio>
#include <vector>

#include "rt/sched/find_work.hpp"

int main() {
  using namespace weft::rt;
  std::vector<Goroutine> all(258);
  static Processor processor(0);
  for (Goroutine& goroutine : all) {
    if (Goroutine* displaced = processor.queue.replace_next(&goroutine)) processor.queue.push(displaced);
  }
  const auto next = [&] { return next_local(processor) - all.data(); };
  std::printf("global %zu, ring %u\n", global_queue.size(), processor.queue.ring_size());
  const auto first = next();
  std::printf("first %td, slices %u\n", first, +processor.slices);
  std::printf("then %td\n", next());
  for (int turn = 2; turn < 130; ++turn) {
    if (const auto index = next(); index < 128) std::printf("turn %d: %td\n", turn, index);
  }
}
