// Runs the scenario that it is given, and prints the most MiB that malloc had handed out at once.
#include <malloc.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>
#include <weft/weft.hpp>

namespace {

constexpr std::size_t kMiB = 1 << 20;

std::atomic<std::size_t> in_use = 0;
std::atomic<std::size_t> peak = 0;

struct Slow {
  ~Slow() {
    for (const weft::Time until = weft::now() + std::chrono::microseconds(2); weft::now() < until;) {
    }
  }
  std::string text = std::string(3000, 'x');
  std::array<char, 1000> ballast;
};

struct Wrapper {
  std::vector<int> numbers;
};

struct Image {
  std::string pixels = std::string(kMiB, 'x');
  weft::NativeMemory declared{kMiB};
};

[[noreturn]] void say_last_words() { throw std::runtime_error("last words"); }

template <bool IsNoexcept>
struct Throws {
  ~Throws() noexcept(IsNoexcept) { say_last_words(); }
};

void write_map_from_two_threads() {
  weft::Map<int, int> map;
  for (int key = 0; key < 10000; ++key) map[key];
  const auto write = [&] {
    for (std::size_t i = 0;; ++i) map.rehash(20000 << (i % 2));
  };
  const std::jthread other(write);
  write();
}

void repeat(int times, weft::FunctionRef<void()> body) {
  weft::run([&] {
    for (int i = 0; i < times; ++i) body();
  });
}

}  // namespace

// What is in use does not depend on how much the process's malloc likes to keep.
void* operator new(std::size_t bytes) {
  void* memory = std::malloc(bytes);
  if (const std::size_t total = in_use += malloc_usable_size(memory); total > peak) peak = total;
  return memory;
}
void operator delete(void* memory) noexcept {
  in_use -= malloc_usable_size(memory);
  std::free(memory);
}
void operator delete(void* memory, std::size_t /*bytes*/) noexcept { operator delete(memory); }

int main(int /*argc*/, char** argv) {
  const std::string name = argv[1];
  if (name == "strings") repeat(5'000'000, [] { weft::make<std::string>(110, 'x'); });
  if (name == "slow") repeat(200'000, [] { weft::make<Slow>(); });
  if (name == "large strings") repeat(600, [] { weft::make<std::string>(kMiB, 'x'); });
  if (name == "wrapped vectors") repeat(600, [] { weft::make<Wrapper>(std::vector<int>(kMiB / 4)); });
  if (name == "native") repeat(600, [] { weft::make<Image>(); });
  if (name == "throw") weft::make<Throws<false>>();
  if (name == "throw from noexcept") weft::make<Throws<true>>();
  if (name == "map writes") write_map_from_two_threads();
  weft::collect();
  std::printf("%zu\n", peak / kMiB);
}
