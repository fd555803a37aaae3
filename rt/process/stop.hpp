// Stopping the runtime, and starting it again.
//
// Only threads and signal handlers go. The heap, the Ps, their queues and their timers stay as they are, so whatever
// the runtime's own goroutines and the collector were doing goes on after the restart.
#pragma once

#include <string>

#include "base/os.hpp"

namespace weft::rt {

// Returns what is in the way, if something still is after `patience`; the runtime then runs on.
std::string try_stop(base::Nanos patience);

// Does nothing unless the runtime is stopped.
void restart();

}  // namespace weft::rt
