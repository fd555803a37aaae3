// The goroutines that run destructors. One runner takes them in order; a supervisor starts another whenever all runners
// are blocked or slow, so that no destructor holds up the rest. Both end when the queue is empty.
#pragma once

#include <cstdint>

namespace weft::rt {

// In a critical section.
void start_destructors();

// See gc::Host.
void await_destructors(std::uint64_t count);

}  // namespace weft::rt
