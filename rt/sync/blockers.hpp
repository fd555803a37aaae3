// For the leak detector: who stands in the way of a goroutine that waits for a lock.
//
// Only its holder can unlock a lock, so a waiter is stuck for good once any one of its blockers has exited or is itself
// stuck for good, however reachable the lock is. An answer stays true for as long as the blocker does not run: so ask
// while the waiter is held still and unclaimed, and trust it for blockers that were dead, or parked and unclaimed,
// before the question and still are after it.
#pragma once

#include <cstdint>
#include <weft/base/function_ref.hpp>

#include "rt/sync/reader_index.hpp"
#include "rt/sync/wait.hpp"

namespace weft::rt {

struct Blocker {
  enum class Role : std::uint8_t {
    kHolder,  // of a Mutex, or of an RWMutex for writing
    kReader,
    kWriterAhead,  // waits for an RWMutex's readers to leave, and keeps everyone else out meanwhile
    kRunner,       // of a Once's function
  };

  std::uint64_t goroutine;  // its id; it may have exited, and it may be the waiter itself
  Role role;
};

// Visits goroutines that must each act before `waiter` can go on. None means that nothing is known: it does not wait
// for a lock, the lock is changing hands, or a plain thread holds it. Never blocks or calls malloc.
//
// Finding readers takes a pass over all goroutines, which questions that share `readers` make only once. They then all
// count as asked when the first was.
void for_each_blocker(const Waiter& waiter, FunctionRef<void(Blocker)> visit, const ReaderIndex& readers = {});

}  // namespace weft::rt
