#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <weft/rt/go.hpp>
#include <weft/rt/sync/holder.hpp>

namespace weft {

namespace rt {
class MutexContender;
struct MutexAccess;
}  // namespace rt

// A lock that parks the goroutine and not its thread. It is one word, may live anywhere, and may be destroyed as soon
// as it is unlocked. It is not recursive, and only the goroutine or plain thread that locked it may unlock it.
class Mutex {
 public:
  constexpr Mutex() noexcept = default;
  Mutex(const Mutex&) = delete;
  Mutex& operator=(const Mutex&) = delete;

  [[gnu::always_inline]] void lock() {
    if (!try_take(state_.load(std::memory_order_relaxed), my_bits())) [[unlikely]]
      contend();
    detail::keep_frame();
  }

  // Fails only if the mutex is held.
  [[nodiscard]] bool try_lock() noexcept {
    for (;;) {
      const std::uint64_t state = state_.load(std::memory_order_relaxed);
      if ((state & kHolderMask) != 0) return false;
      if (try_take(state, my_bits())) return true;
    }
  }

  // Throws Panic, and changes nothing, unless the caller holds the mutex.
  [[gnu::always_inline]] void unlock() {
    if (!try_release()) [[unlikely]]
      unlock_slowly();
  }

 private:
  friend rt::MutexContender;
  friend rt::MutexAccess;

  static constexpr std::uint64_t kMustWake = 1;    // some are parked, and none of them has been woken
  static constexpr std::uint64_t kWaking = 2;      // one has been woken, and has yet to lock or park again
  static constexpr std::uint64_t kHandedOver = 4;  // the holder has yet to learn that it is
  static constexpr unsigned kHolderShift = 3;
  static constexpr unsigned kTurnShift = 56;  // The top bits count unlocks, which shows spinners how busy it is.
  static constexpr std::uint64_t kTurn = std::uint64_t{1} << kTurnShift;
  static constexpr std::uint64_t kHolderMask = kTurn - (std::uint64_t{1} << kHolderShift);

  [[gnu::always_inline]] static std::uint64_t my_bits() noexcept { return detail::this_holder() << kHolderShift; }

  [[gnu::always_inline]] bool try_take(std::uint64_t state, std::uint64_t mine) noexcept {
    return (state & kHolderMask) == 0 &&
           state_.compare_exchange_strong(state, state | mine, std::memory_order_acquire, std::memory_order_relaxed);
  }

  // Release and acquire show each holder what the last one did.
  [[gnu::always_inline]] bool try_release() noexcept {
    const std::uint64_t mine = my_bits();
    std::uint64_t state = state_.load(std::memory_order_relaxed);
    return (state & (kHolderMask | kMustWake)) == mine &&
           state_.compare_exchange_strong(state, state + (kTurn - mine), std::memory_order_release,
                                          std::memory_order_relaxed);
  }

  void contend();
  void unlock_slowly();

  std::atomic<std::uint64_t> state_{0};
};

}  // namespace weft
