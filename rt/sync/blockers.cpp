#include "rt/sync/blockers.hpp"

#include <weft/rt/sync/mutex.hpp>

namespace weft::rt {

struct LockInspector {
  static detail::Holder holder(const Mutex& mutex) {
    return (mutex.state_.load(std::memory_order_acquire) & Mutex::kHolderMask) >> Mutex::kHolderShift;
  }
};

void for_each_blocker(const Waiter& waiter, FunctionRef<void(Blocker)> visit) {
  const auto report = [&](detail::Holder holder, Blocker::Role role) {
    if (holder != 0 && holder % 2 == 0) visit({holder / 2, role});
  };
  if (waiter.wait->reason() == WaitReason::kMutex)
    report(LockInspector::holder(*static_cast<const Mutex*>(waiter.object)), Blocker::Role::kHolder);
}

}  // namespace weft::rt
