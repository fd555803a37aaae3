// "all goroutines are asleep - deadlock!"
//
// There is a deadlock only if the main thread too is blocked in weft with no deadline, so that thread does the looking,
// now and then, and nobody else pays. It needs proof: every thread of the host's is blocked likewise, every goroutine
// waits for what only another can do, no timer is armed, nobody waits for the poller, and a collection has just found
// no destructor to run.
#pragma once

namespace weft::base {
class Note;
}

namespace weft::rt {

class Wait;

// The rest of a plain thread's wait that has no deadline, and has lasted long enough to afford a global lock.
void sleep_until_woken(const Wait& wait, base::Note& note);

}  // namespace weft::rt
