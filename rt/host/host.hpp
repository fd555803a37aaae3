#pragma once

#include "gc/host.hpp"

namespace weft::rt {

// The scheduler, as the collector sees it.
gc::Host& scheduler_host();

// Calls `body` in a pause, from a goroutine or a plain thread. False if the world would not stop just now.
bool try_in_pause(FunctionRef<void()> body);

}  // namespace weft::rt
