// On one P, a loop with no calls holds up neither another goroutine nor the collector. With GODEBUG=asyncpreemptoff=1
// this program never ends.
#include <atomic>
#include <chrono>
#include <iostream>
#include <weft/weft.hpp>

int main() {
  using namespace std::chrono_literals;
  weft::set_max_procs(1);
  std::atomic<bool> is_over = false;
  weft::WaitGroup both;
  both.go([&] {
    while (!is_over) {
    }
  });
  both.go([&] {
    for (int i = 0; i < 5; ++i) {
      const weft::Time start = weft::now();
      weft::sleep(1ms);
      weft::collect();
      std::cout << "slept and collected in " << (weft::now() - start) / 1ms << " ms\n";
    }
    is_over = true;
  });
  both.wait();
}
