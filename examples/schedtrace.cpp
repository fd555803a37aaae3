// Busy goroutines, then blocked threads, then nothing. Run it with GODEBUG=schedtrace=50, and add ,scheddetail=1.
#include <unistd.h>

#include <chrono>
#include <weft/weft.hpp>

int main() {
  using namespace std::chrono_literals;
  const weft::Time until = weft::now() + 150ms;
  weft::WaitGroup all;
  for (int i = 0; i < 20; ++i) {
    all.go([until] {
      while (weft::now() < until) weft::yield();
      weft::blocking([] { usleep(150'000); });
    });
  }
  all.wait();
  weft::sleep(100ms);
}
