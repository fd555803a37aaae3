// What interrupt.cpp offers to freeze.cpp and cpu_timers.cpp.
#pragma once

#include <sys/types.h>

#include "base/signal/cpu_timers.hpp"
#include "base/signal/interrupt.hpp"
#include "base/signal/sighting.hpp"

namespace weft::base {

using InterruptHook = void (*)(Interruption&);

// Installs the SIGURG handler unless it is in place.
void ensure_handler();

// `hook` runs on every interrupt, before the scheduler's.
void set_freeze_hook(InterruptHook hook);

// A timer that is made with tick_event() interrupts that thread, and `hook` runs before the others.
void set_tick_hook(TickHook hook);
sigevent tick_event(pid_t tid);

void send_interrupt(pid_t tid, const Sighting& sighting);

}  // namespace weft::base
