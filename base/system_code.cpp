#include "base/system_code.hpp"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <span>

#include "base/frame_origin.hpp"
#include "base/pages.hpp"

namespace weft::base {
namespace {

constinit std::array<Range, 24> ranges{};
constinit std::size_t count = 0;

int add_library(dl_phdr_info* library, std::size_t /*size*/, void* allocator) {
  const std::string_view path = library->dlpi_name;
  for (const ElfW(Phdr) & segment : std::span(library->dlpi_phdr, library->dlpi_phnum)) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0 || path.empty() || count == ranges.size()) continue;
    const Range code{library->dlpi_addr + segment.p_vaddr, segment.p_memsz};
    if (is_system_library(path) || code.contains(allocator)) ranges[count++] = code;
  }
  return 0;
}

}  // namespace

void find_system_code() { dl_iterate_phdr(add_library, dlsym(RTLD_DEFAULT, "malloc")); }

bool is_system_code(std::uintptr_t pc) noexcept {
  return std::any_of(ranges.begin(), ranges.begin() + count, [pc](Range code) { return code.contains(pc); });
}

}  // namespace weft::base
