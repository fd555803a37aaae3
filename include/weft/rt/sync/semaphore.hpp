#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <weft/base/panic.hpp>
#include <weft/rt/go.hpp>

namespace weft {

class Context;

namespace rt {
class Lot;
}

// Shares out a fixed number of units, first come, first served: a large request holds up the small ones behind it.
// Anyone may release what another has acquired.
class Semaphore {
 public:
  static constexpr std::size_t kMaxSize = SIZE_MAX / 2;

  // All of them are free at first. Throws Panic if there are more than kMaxSize, as when a negative number was meant.
  constexpr explicit Semaphore(std::size_t size) : size_(size) {
    if (size > kMaxSize) throw Panic("weft::Semaphore: the size is negative or too large");
  }
  Semaphore(const Semaphore&) = delete;
  Semaphore& operator=(const Semaphore&) = delete;

  // A request for more than the size waits for ever, but holds up nobody else.
  [[gnu::always_inline]] void acquire(std::size_t units = 1) {
    if (!try_acquire(units)) block(units);
    detail::keep_frame();
  }

  // Throws a std::system_error of the context's err(), with nothing acquired, if that is done first or already.
  [[gnu::always_inline]] void acquire(const Context& context, std::size_t units = 1) {
    acquire_unless_done(context, units);
    detail::keep_frame();
  }

  // Fails if too few are free or anyone is waiting.
  [[nodiscard]] bool try_acquire(std::size_t units = 1) noexcept;

  // Throws Panic, and changes nothing, if fewer are held.
  void release(std::size_t units = 1);

 private:
  struct Request;

  // While this is set, the state changes only under the lot's lock.
  static constexpr std::uint64_t kHasWaiters = 1;
  static constexpr std::uint64_t kUnit = 2;  // counts those that are held

  [[nodiscard]] bool fits(std::uint64_t state, std::size_t units) const { return units <= size_ - state / kUnit; }
  void block(std::size_t units);
  void acquire_unless_done(const Context& context, std::size_t units);
  // False if the request is withdrawn.
  bool await_turn(Request& request);
  bool await_turn(const Context& context, std::size_t units);
  void admit_waiters(rt::Lot& lot, std::uint64_t state);

  std::atomic<std::uint64_t> state_{0};
  const std::size_t size_;
};

}  // namespace weft
