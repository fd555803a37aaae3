#include "base/metadata.hpp"

#include <malloc.h>
#include <mimalloc.h>

#include <cstdlib>

#include "base/pages.hpp"
#include "base/tools/race.hpp"

namespace weft::base {
namespace {

// Valgrind replaces mi_free, which may be another name for free, but not mi_malloc_aligned. Its own allocator has no
// lock that a stopped goroutine could be holding.
void* try_allocate_metadata(std::size_t bytes, std::size_t alignment) noexcept {
  const race::Unwatched unwatched;
  return tools::has_valgrind() ? memalign(alignment, bytes) : mi_malloc_aligned(bytes, alignment);
}

}  // namespace

void* allocate_metadata(std::size_t bytes, std::size_t alignment) noexcept {
  void* memory = try_allocate_metadata(bytes, alignment);
  if (memory == nullptr) out_of_memory("the runtime's own records");
  if (race::is_on() && bytes != 0)
    race::forget({reinterpret_cast<std::uintptr_t>(memory), round_up(bytes, sizeof(void*))});
  return memory;
}

void free_metadata(void* memory) noexcept {
  const race::Unwatched unwatched;
  tools::has_valgrind() ? std::free(memory) : mi_free(memory);  // NOLINT(*-no-malloc)
}

void free_metadata(void* memory, std::size_t bytes) noexcept {
  if (const std::size_t page = os_page_size(); bytes >= 16 * page) {
    const auto begin = reinterpret_cast<std::uintptr_t>(memory);
    const std::uintptr_t first = round_up(begin, page);
    release({first, (begin + bytes - first) / page * page});
  }
  free_metadata(memory);
}

bool can_allocate_metadata() noexcept {
  void* const memory = try_allocate_metadata(1, 1);
  free_metadata(memory);
  return memory != nullptr;
}

}  // namespace weft::base
