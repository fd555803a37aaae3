// Prints the allocs profile of a program that leaves the rate alone, and whose allocation is too fast for every sample
// to have a stack.
#include <array>
#include <iostream>
#include <weft/weft.hpp>

using Block = std::array<char, 1024>;

[[gnu::noinline]] void allocate_often() { weft::make<Block>(); }
[[gnu::noinline]] void allocate_large() { weft::make_array<char>(4 << 20); }

int main() {
  weft::run([] {
    for (int i = 0; i < 1 << 20; ++i) {
      allocate_often();
      if (i % 4096 == 0) allocate_large();
    }
  });
  weft::write_profile("allocs", std::cout);
}
