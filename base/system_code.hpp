// Where the C and C++ libraries, the loader and the allocator have their code, which may run with their locks held.
#pragma once

#include <cstdint>

namespace weft::base {

// Call once, before the next.
void find_system_code();

// Safe in signal handlers.
bool is_system_code(std::uintptr_t pc) noexcept;

}  // namespace weft::base
