// What interrupt.cpp offers to freeze.cpp.
#pragma once

#include <sys/types.h>

#include "base/signal/interrupt.hpp"
#include "base/signal/sighting.hpp"

namespace weft::base {

using InterruptHook = void (*)(Interruption&);

// Installs the SIGURG handler unless it is in place.
void ensure_handler();

// `hook` runs on every interrupt, before the scheduler's.
void set_freeze_hook(InterruptHook hook);

void send_interrupt(pid_t tid, const Sighting& sighting);

}  // namespace weft::base
