// Prints whether CpuLimit's constructor allocated, and whether default_procs() did.
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <utility>

#include "base/cpu_limit.hpp"

namespace {
bool allocated = false;
}  // namespace

extern "C" void* malloc(std::size_t size) noexcept {
  static const auto next = reinterpret_cast<void* (*)(std::size_t)>(dlsym(RTLD_NEXT, "malloc"));
  allocated = true;
  return next(size);
}

// An allocator that replaces these need not go through malloc.
void* operator new(std::size_t size) { return malloc(size); }
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }

int main(int /*argc*/, char** argv) {
  allocated = false;
  const weft::base::CpuLimit limit(argv[1]);
  const bool by_constructor = std::exchange(allocated, false);
  const int procs = limit.default_procs();
  std::printf("%s %s\n", by_constructor ? "yes" : "no", allocated ? "yes" : "no");
  return procs > 0 ? 0 : 1;
}
