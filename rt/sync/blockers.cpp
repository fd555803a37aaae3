#include "rt/sync/blockers.hpp"

#include <cstddef>
#include <weft/rt/sync/once.hpp>
#include <weft/rt/sync/rw_mutex.hpp>

#include "rt/sync/mutex.hpp"

namespace weft::rt {

struct LockInspector {
  void report(detail::Holder holder, Blocker::Role role) const {
    if (holder != 0 && holder % 2 == 0) visit({holder / 2, role});
  }

  void report_runner(const Once& once) const { report(once.state_ >> Once::kRunnerShift, Blocker::Role::kRunner); }

  void report_writer(const RWMutex& lock) const {
    report(MutexAccess::holder(lock.writers_),
           lock.state_ >= RWMutex::kReader ? Blocker::Role::kWriterAhead : Blocker::Role::kHolder);
  }

  // A writer waits first for its turn, on the inner mutex, and then for the readers.
  void report_ahead_of_writer(const Waiter& waiter, const ReaderIndex& readers) const {
    if (waiter.value != nullptr) {
      const std::byte* lock = static_cast<const std::byte*>(waiter.object) - offsetof(RWMutex, writers_);
      return report_writer(*reinterpret_cast<const RWMutex*>(lock));
    }
    readers.for_each_reader(static_cast<const RWMutex*>(waiter.object)->serial_, [&](std::uint64_t goroutine) {
      visit({goroutine, Blocker::Role::kReader});
    });
  }

  FunctionRef<void(Blocker)> visit;
};

void for_each_blocker(const Waiter& waiter, FunctionRef<void(Blocker)> visit, const ReaderIndex& readers) {
  const LockInspector inspector{visit};
  switch (waiter.wait->reason()) {
    case WaitReason::kMutex:
      return inspector.report(MutexAccess::holder(*static_cast<const Mutex*>(waiter.object)), Blocker::Role::kHolder);
    case WaitReason::kRWMutexRead: return inspector.report_writer(*static_cast<const RWMutex*>(waiter.object));
    case WaitReason::kRWMutexWrite: return inspector.report_ahead_of_writer(waiter, readers);
    case WaitReason::kOnce: return inspector.report_runner(*static_cast<const Once*>(waiter.object));
    default: return;
  }
}

}  // namespace weft::rt
