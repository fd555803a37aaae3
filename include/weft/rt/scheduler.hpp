// The scheduler's settings, and what it has done. The setters throw std::invalid_argument for a value out of range.
#pragma once

#include <cstddef>
#include <cstdint>

namespace weft {

// How many goroutines may run at once: GOMAXPROCS, from 1 to 1024. Setting it stops it following the CPU limit.
int max_procs();
void set_max_procs(int procs);

// The process ends if the runtime needs more threads than this. 10,000 by default.
void set_max_threads(int threads);

// The stack size of goroutines that do not name their own, as WEFT_STACK_SIZE.
void set_stack_size(std::size_t bytes);

// Ties the calling goroutine to its thread, on which nothing else then runs. Calls nest. If the goroutine ends while
// locked, so does the thread. On a plain thread they do nothing.
void lock_os_thread();
void unlock_os_thread();

// Goroutines that have started and not ended, apart from the runtime's own.
std::size_t num_goroutine();

// The calling goroutine's number, as in tracebacks, or 0 on a plain thread.
std::uint64_t goroutine_id();

}  // namespace weft
