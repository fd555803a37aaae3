// The steps from phase to phase. All run outside any MutatorScope.
#pragma once

#include "gc/collector.hpp"

namespace weft::gc {

// Returns whether there is no more.
bool sweep_a_little();
// Sweeps all that the last cycle left, with safepoints on the way.
void sweep_all();

// These two run in Host::aside() or on a P's own stack, and do nothing if the step is not theirs to take.

// Sweeps a little, if the last cycle left any; otherwise starts a cycle and returns true.
bool try_start_cycle(Cause cause);

// Ends marking if it is in fact complete, and then finishes the cycle.
void try_end_cycle();

}  // namespace weft::gc
