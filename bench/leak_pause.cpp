// The pause that confirms a new leak, beside 1 GiB of malloc memory. It has no peer: Go makes no such search.
#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <random>
#include <vector>
#include <weft/weft.hpp>

namespace {

double median_pause_ms() {
  std::array<double, 5> pauses{};
  for (double& pause : pauses) {
    const weft::LeakStats before = weft::leak_stats();
    weft::check_leaks([] { weft::go([] { weft::Chan<int>().recv(); }); });
    const weft::LeakStats after = weft::leak_stats();
    pause = std::chrono::duration<double, std::milli>(after.confirmation_time - before.confirmation_time).count() /
            static_cast<double>(after.confirmations - before.confirmations);
  }
  std::sort(pauses.begin(), pauses.end());
  return pauses[pauses.size() / 2];
}

}  // namespace

int main() {
  std::printf("nothing else:           %.1f ms\n", median_pause_ms());
  std::vector<std::uint64_t> memory(std::size_t{1} << 27U, 1);
  std::printf("1 GiB of small numbers: %.1f ms\n", median_pause_ms());
  std::generate(memory.begin(), memory.end(), std::mt19937_64(std::random_device()()));
  std::printf("1 GiB of random bytes:  %.1f ms\n", median_pause_ms());
  asm volatile("" : : "r"(memory.data()) : "memory");
}
