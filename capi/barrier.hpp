#pragma once

#include <cstddef>

namespace weft::capi {

// As memmove, with the barrier for each word that it overwrites. `to` may be anywhere.
void copy_with_barrier(void* to, const void* from, std::size_t bytes);

}  // namespace weft::capi
