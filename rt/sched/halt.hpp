// Stopping all goroutines, as the process ends, while plain threads and the collector go on working.
//
// A halt makes every P surplus, so each holder gives way as it would after set_max_procs(), and the goroutines wait in
// the global queue. Unlike a pause it lasts, and whoever halts goes on to use libc. So a goroutine that a signal finds
// inside libc, where it may hold a lock, is left to run out of it, and so is one that was stopped there earlier.
#pragma once

#include "base/os.hpp"

namespace weft::rt {

// Returns once no goroutine but the caller's runs, or after `patience` if one will not stop. Code inside blocking()
// runs on to the end of that call. Safe in signal handlers.
void halt_goroutines(base::Nanos patience);

// These two only start the change.
void begin_halt();
void end_halt();

// For the signal handler, when it finds its goroutine inside libc. Returns true if that should be left to run, and then
// the handler will be called again soon.
bool let_run_out_of_libc();

}  // namespace weft::rt
