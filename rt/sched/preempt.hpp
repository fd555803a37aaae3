#pragma once

namespace weft::rt {

struct Processor;

void install_preemption();

// Signals the thread that holds the P, unless GODEBUG=asyncpreemptoff=1. `is_asleep` says that it is probably in a
// system call.
void signal_holder(const Processor& processor, bool is_asleep);

}  // namespace weft::rt
