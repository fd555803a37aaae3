#pragma once

namespace weft::gc {

// Whether tend() has something to do before its time.
bool wants_tending();

// Gives back every free page now.
void release_spare_pages();

}  // namespace weft::gc
