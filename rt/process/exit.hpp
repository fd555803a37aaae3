// Goroutines stop before static destructors run.
//
// An atexit handler would come too late for statics made after it was registered, so there are two earlier ways in: a
// thread_local of the main thread, for a return from main, and a definition of exit() that stands in front of libc's.
// The handler remains for what passes both, such as err(3) on another thread.
//
// A destructor may then wait for a goroutine, or for a lock that one holds. Rather than hang, the exiting thread lets
// all goroutines run again for as long as it is stuck.
#pragma once

#include "base/os.hpp"

namespace weft::rt {

void watch_for_exit();

// Has `hook` called once as the process exits, on the exiting thread as a plain thread, before goroutines stop. The
// last added is called first.
void before_exit(void (*hook)());

// Whether the caller is exiting, and has stopped the goroutines.
bool has_halted_for_exit();

// For such a caller: how long to wait for something before supposing that it is up to a goroutine.
base::Nanos patience_at_exit();

// Lets goroutines run during one wait of such a caller's.
class Reprieve {
 public:
  Reprieve();
  ~Reprieve();
  Reprieve(const Reprieve&) = delete;
  Reprieve& operator=(const Reprieve&) = delete;
};

// For sysmon, which does the same for waits that do not go through weft, as on a std::mutex. Returns whether it is
// letting goroutines run.
bool watch_exiting_thread(base::Nanos now);

}  // namespace weft::rt
