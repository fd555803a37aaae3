// Units go straight from whoever releases them to the waiters, who wake up holding them.
#include <weft/rt/sync/semaphore.hpp>

#include "rt/sync/lot.hpp"

namespace weft {
namespace {

using rt::Lot;
using rt::WaitReason;

std::size_t wanted_by(const rt::Waiter& waiter) { return *static_cast<const std::size_t*>(waiter.value); }

}  // namespace

bool Semaphore::try_acquire(std::size_t units) noexcept {
  std::uint64_t state = state_.load(std::memory_order_relaxed);
  do {
    if ((state & kHasWaiters) != 0 || !fits(state, units)) return false;
    // Release and acquire show each holder what was done before its units were released.
  } while (!state_.compare_exchange_weak(state, state + units * kUnit, std::memory_order_acquire,
                                         std::memory_order_relaxed));
  return true;
}

void Semaphore::block(std::size_t units) {
  if (units > size_) Lot(&size_, WaitReason::kSemaphore).wait();
  Lot lot(this, WaitReason::kSemaphore);
  while (!try_acquire(units)) {
    std::uint64_t state = state_.load(std::memory_order_relaxed);
    if ((state & kHasWaiters) != 0 ||
        (!fits(state, units) &&
         state_.compare_exchange_strong(state, state | kHasWaiters, std::memory_order_relaxed))) {
      lot.wait({.value = &units});
      return;
    }
  }
}

void Semaphore::release(std::size_t units) {
  std::uint64_t state = state_.load(std::memory_order_relaxed);
  while (units <= state / kUnit) {
    if ((state & kHasWaiters) == 0) {
      if (state_.compare_exchange_weak(state, state - units * kUnit, std::memory_order_release,
                                       std::memory_order_relaxed))
        return;
      continue;
    }
    Lot lot(this, WaitReason::kSemaphore);
    state = state_.load(std::memory_order_acquire);
    if ((state & kHasWaiters) != 0 && units <= state / kUnit) return admit_waiters(lot, state - units * kUnit);
  }
  throw Panic("weft::Semaphore::release: more units than are held");
}

void Semaphore::admit_waiters(Lot& lot, std::uint64_t state) {
  while (lot.front() != nullptr && fits(state, wanted_by(*lot.front()))) {
    state += wanted_by(*lot.front()) * kUnit;
    lot.release_front();
  }
  state_.store(lot.front() != nullptr ? state : state & ~kHasWaiters, std::memory_order_release);
}

}  // namespace weft
