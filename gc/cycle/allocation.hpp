#pragma once

#include <cstddef>

#include "gc/heap/arena.hpp"

namespace weft::gc {

// Meets the duties that come with having claimed `bytes`: starting a cycle, assisting one, waiting for destructors,
// stopping at a safepoint. Outside any MutatorScope; the bytes must be in the mutator's uncounted_bytes.
void pay_for(std::size_t bytes, Kind kind);

}  // namespace weft::gc
