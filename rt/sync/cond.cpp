#include <weft/base/panic.hpp>
#include <weft/rt/sync/cond.hpp>

#include "rt/sync/lot.hpp"
#include "rt/sync/mutex.hpp"

namespace weft {

void Cond::block(std::unique_lock<Mutex>& lock) {
  if (!lock.owns_lock()) throw Panic("weft::Cond::wait: it is not locked");
  Mutex& mutex = *lock.mutex();
  rt::MutexAccess::require_held(mutex, "weft::Cond::wait");
  // While the mutex is not held, `lock` must not say that it is: a leaked goroutine may be unwound from here.
  lock.release();
  const auto unlock = [&mutex] { rt::MutexAccess::unlock(mutex, rt::WaitReason::kMutex); };
  const FunctionRef<void()> once_queued = unlock;
  rt::Lot lot(this, rt::WaitReason::kCond);
  has_waiters_.store(true, std::memory_order_relaxed);
  lot.wait({.once_queued = &once_queued});
  lock = std::unique_lock(mutex);
}

void Cond::release(bool all) noexcept {
  rt::Lot lot(this, rt::WaitReason::kCond);
  if (lot.front() == nullptr) return;
  if (all) {
    lot.release_all();
  } else {
    lot.release_front();
  }
  has_waiters_.store(lot.front() != nullptr, std::memory_order_relaxed);
}

}  // namespace weft
