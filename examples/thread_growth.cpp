// Each goroutine that waits in the kernel holds a thread. Afterwards the threads stay, and are used again.
#include <unistd.h>

#include <filesystem>
#include <iostream>
#include <weft/weft.hpp>

int main() {
  weft::set_max_procs(8);
  for (const int sleepers : {10, 40, 40}) {
    weft::WaitGroup all;
    for (int i = 0; i < sleepers; ++i) all.go([] { weft::blocking([] { usleep(100'000); }); });
    all.wait();
    const auto threads = std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
    std::cout << sleepers << " blocking calls at once: " << threads << " threads\n";
  }
}
