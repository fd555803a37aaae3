#pragma once

namespace weft::gc {

// Whether tend() has something to do before its time.
bool wants_tending();

}  // namespace weft::gc
