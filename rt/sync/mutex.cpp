// While anyone is parked on a mutex, either kMustWake is set and it is held, or kWaking is set and one waiter is on its
// way, which takes over the duty: it sets kMustWake again, if need be, when it locks or parks. The flags change only
// under the lot's lock, apart from kHandedOver, which the new holder clears.
//
// Newcomers may overtake a woken waiter, since they are running and it is not. One that loses so after it has waited
// for a millisecond parks at the front again, and the next unlock makes it the holder.
#include "rt/sync/mutex.hpp"

#include <fmt/format.h>

#include <array>
#include <utility>
#include <weft/base/panic.hpp>

#include "rt/sync/lot.hpp"

namespace weft::rt {
namespace {

constexpr base::Nanos kStarvation = base::kMillisecond;

// A spinner looks at the mutex after each of these, doubled every time, and then parks.
constexpr base::Nanos kFirstSpin = 150;
constexpr int kSpins = 5;
// A mutex that changes hands faster than a cache line can change cores is being used by one core, flat out. Taking it
// away gains no parallelism and costs both sides several misses, so it is done seldom.
constexpr base::Nanos kHotTurn = 60;
constexpr base::Nanos kHotSpin = 20 * base::kMicrosecond;

// By the mutex's address, modulo a prime. They order nothing, and sharing one only makes someone park sooner.
constinit std::array<std::atomic<bool>, 251> places_back{};

constexpr std::uint8_t kMadeHolder = Wait::kWoken + 1;

}  // namespace

bool is_worth_spinning() {
  const base::Critical critical;
  const Processor* processor = current_processor();
  return processor == nullptr || (procs > 1 && processor->queue.empty());
}

class MutexContender {
 public:
  MutexContender(Mutex& mutex, WaitReason reason) : mutex_(mutex), reason_(reason) {}

  void lock() {
    if (spin()) return;
    const base::Nanos start = base::now();
    while (!lock_or_park()) {
      was_woken_ = true;
      if (!is_starving_) await_chance();
      is_starving_ = base::now() - start > kStarvation;
    }
  }

  static void unlock(Mutex& mutex, WaitReason reason) {
    base::race::release(&mutex);
    // Nothing else changes the state of a held mutex while the lot is locked.
    Lot lot(&mutex, reason);
    std::uint64_t state = (mutex.state_.load(std::memory_order_relaxed) & ~Mutex::kHolderMask) + Mutex::kTurn;
    if (lot.front() == nullptr) state &= ~Mutex::kMustWake;  // They have been evicted, if there were any.
    if ((state & Mutex::kMustWake) != 0) {
      const auto& first = *static_cast<const MutexContender*>(lot.front()->value);
      lot.release_front(first.is_starving_ ? kMadeHolder : std::uint8_t{Wait::kWoken});
      state &= ~Mutex::kMustWake;
      state |= first.is_starving_ ? first.mine_ | Mutex::kHandedOver | duty(lot) : Mutex::kWaking;
    }
    base::shake();
    mutex.state_.store(state, std::memory_order_release);
  }

 private:
  static std::uint64_t duty(const Lot& lot) { return lot.front() != nullptr ? Mutex::kMustWake : 0; }

  [[nodiscard]] std::uint64_t load() const { return mutex_.state_.load(std::memory_order_relaxed); }

  // Spins until `attempt` succeeds on a free mutex, or it is time to park.
  template <class Attempt>
  bool spin_until(Attempt attempt) {
    std::uint64_t state = load();
    if (!is_worth_spinning()) return attempt(state);
    bool has_stood_back = false;
    for (int round = 0; round < kSpins && (state & Mutex::kHandedOver) == 0; ++round) {
      const std::uint64_t before = state;
      base::spin_until(base::now() + (kFirstSpin << round));
      state = load();
      const auto turns = static_cast<std::uint8_t>((state >> Mutex::kTurnShift) - (before >> Mutex::kTurnShift));
      if (turns * kHotTurn > kFirstSpin << round && !std::exchange(has_stood_back, true)) {
        if (!stand_back()) return false;
        state = load();
      }
      if (attempt(state)) return true;
    }
    return false;
  }

  // One newcomer at a time does, and the woken waiter. The rest park, or between them they would take it all the time.
  [[nodiscard]] bool stand_back() const {
    std::atomic<bool>& is_taken = places_back[reinterpret_cast<std::uintptr_t>(&mutex_) % places_back.size()];
    if (!was_woken_ && is_taken.exchange(true, std::memory_order_relaxed)) return false;
    base::spin_until(base::now() + kHotSpin);
    if (!was_woken_) is_taken.store(false, std::memory_order_relaxed);
    return true;
  }

  bool spin() {
    return spin_until([this](std::uint64_t state) { return mutex_.try_take(state, mine_); });
  }
  void await_chance() {
    spin_until([](std::uint64_t state) { return (state & Mutex::kHolderMask) == 0; });
  }

  // False if it has parked and been woken to try again.
  bool lock_or_park() {
    Lot lot(&mutex_, reason_);
    const std::uint64_t others = duty(lot);
    std::uint64_t state = load();
    std::uint64_t wanted = 0;
    do {
      const bool is_free = (state & Mutex::kHolderMask) == 0;
      base::shake();
      wanted = (was_woken_ ? state & ~Mutex::kWaking : state) | (is_free ? mine_ : 0);
      if ((wanted & Mutex::kWaking) == 0) wanted |= is_free ? others : Mutex::kMustWake;
    } while (!mutex_.state_.compare_exchange_weak(state, wanted, std::memory_order_acquire, std::memory_order_relaxed));
    if ((state & Mutex::kHolderMask) == 0) return true;
    if (lot.wait({.value = this, .at_front = was_woken_}) != kMadeHolder) return false;
    mutex_.state_.fetch_and(~Mutex::kHandedOver, std::memory_order_relaxed);
    return true;
  }

  Mutex& mutex_;
  const WaitReason reason_;
  const std::uint64_t mine_ = Mutex::my_bits();
  bool was_woken_ = false;
  bool is_starving_ = false;
};

void MutexAccess::lock(Mutex& mutex, WaitReason reason) {
  if (!mutex.try_lock()) MutexContender(mutex, reason).lock();
  base::race::acquire_from_atomic(&mutex);
}

void MutexAccess::unlock(Mutex& mutex, WaitReason reason) {
  base::race::release(&mutex);
  if (!mutex.try_release()) MutexContender::unlock(mutex, reason);
}

void MutexAccess::require_held(const Mutex& mutex, const char* operation) {
  const std::uint64_t actual = mutex.state_.load(std::memory_order_relaxed) & Mutex::kHolderMask;
  if (actual == Mutex::my_bits()) return;
  throw Panic(fmt::format("{}: {}", operation,
                          actual == 0 ? "it is not locked" : "another goroutine or thread holds the lock"));
}

}  // namespace weft::rt

void weft::Mutex::contend() {
  rt::MutexContender(*this, rt::WaitReason::kMutex).lock();
  base::race::acquire_from_atomic(this);
}

void weft::Mutex::unlock_slowly() {
  rt::MutexAccess::require_held(*this, "weft::Mutex::unlock");
  rt::MutexContender::unlock(*this, rt::WaitReason::kMutex);
}
