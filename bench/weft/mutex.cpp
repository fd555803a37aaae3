// Eight goroutines, one counter.
#include <mutex>
#include <weft/weft.hpp>

#include "bench/harness/harness.hpp"

namespace bench {
namespace {

void mutex(Int n) {
  weft::Mutex guard;
  Int count = 0;
  per_op(n, [&] {
    weft::WaitGroup group;
    for (int g = 0; g < 8; ++g) {
      group.go([&, n] {
        for (Int i = 0; i < n / 8; ++i) {
          const std::lock_guard lock(guard);
          ++count;
        }
      });
    }
    group.wait();
  });
  check(count == n / 8 * 8, "no increment was lost");
}
const Workload kMutex("mutex", 16'000'000, mutex);

}  // namespace
}  // namespace bench
