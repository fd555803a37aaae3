// What the locks that are built on Mutex need of it.
#pragma once

#include <weft/rt/sync/mutex.hpp>

#include "rt/goroutine/wait_reason.hpp"

namespace weft::rt {

// Whether a lock's holder can be running meanwhile, and this P has nothing better to do.
bool is_worth_spinning();

struct MutexAccess {
  // One mutex must always be given the same reason. Its waiters have a value, which is never null.
  static void lock(Mutex& mutex, WaitReason reason);
  // The caller must hold it. Safe in a critical section.
  static void unlock(Mutex& mutex, WaitReason reason);

  // Throws Panic, naming `operation`, unless the caller holds it.
  static void require_held(const Mutex& mutex, const char* operation);

  // Zero too while it is being handed to a waiter.
  static detail::Holder holder(const Mutex& mutex) {
    const std::uint64_t state = mutex.state_.load(std::memory_order_relaxed);
    return (state & Mutex::kHandedOver) != 0 ? 0 : (state & Mutex::kHolderMask) >> Mutex::kHolderShift;
  }
};

}  // namespace weft::rt
