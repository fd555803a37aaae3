// The last words of a process, under GOTRACEBACK. One thread reports; any other that fails meanwhile waits for the end.
// All of this is safe in signal handlers and in critical sections, and survives a corrupt heap or stack.
#pragma once

#include <cstdint>

namespace weft::rt {

struct Goroutine;

// Makes the caller the thread that reports. Returns false if it is that already.
bool begin_dying();

bool is_dying();
// Never returns if another thread is reporting. Returns whether the caller is.
bool defer_to_dying_thread();

enum class Witnesses : std::uint8_t {
  kAsSet,  // The other goroutines are shown from GOTRACEBACK=all up.
  kAll,    // The failure may be any goroutine's doing.
};

// Stops the goroutines, and prints the calling thread's stack as that of `culprit`, if not null, and then the others'.
void print_last_stacks(const Goroutine* culprit, Witnesses witnesses);

// With status 2, or by SIGABRT under GOTRACEBACK=crash.
[[noreturn]] void die();

}  // namespace weft::rt
