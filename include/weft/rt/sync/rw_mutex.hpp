#pragma once

#include <atomic>
#include <cstdint>
#include <weft/rt/sync/mutex.hpp>

namespace weft {

namespace rt {
struct LockInspector;
}

// A lock for many readers or one writer. A writer that is waiting keeps new readers out, so a goroutine that takes the
// read lock twice may deadlock. Otherwise it is used as Mutex is.
class RWMutex {
 public:
  constexpr RWMutex() noexcept = default;
  RWMutex(const RWMutex&) = delete;
  RWMutex& operator=(const RWMutex&) = delete;

  [[gnu::always_inline]] void lock() {
    begin_writing();
    detail::keep_frame();
  }
  [[nodiscard]] bool try_lock() noexcept;
  // Throws Panic, and changes nothing, unless the caller holds the lock for writing.
  void unlock();

  [[gnu::always_inline]] void lock_shared() {
    if (!try_lock_shared()) [[unlikely]]
      await_writer();
    detail::keep_frame();
  }
  // Fails only if a writer holds the lock or is waiting for it.
  [[nodiscard]] bool try_lock_shared() noexcept;
  // Throws Panic, and changes nothing, unless the caller holds the lock for reading.
  void unlock_shared();

 private:
  friend rt::LockInspector;

  static constexpr std::uint64_t kWriter = 1;  // holds the lock, or is waiting for the readers to leave
  static constexpr std::uint64_t kWriterParked = 2;
  static constexpr std::uint64_t kReadersParked = 4;
  static constexpr std::uint64_t kSeatsOpen = 8;
  static constexpr std::uint64_t kRead = 16;  // counts reads since the last write, until the seats open
  static constexpr std::uint64_t kReader = 1U << 24U;

  void begin_writing();
  void close_to_readers() noexcept;
  void await_readers();
  void end_writing() noexcept;
  void await_writer();
  void count_out() noexcept;

  std::atomic<std::uint64_t> state_{0};
  std::atomic<std::uint64_t> serial_{0};
  Mutex writers_;
};

}  // namespace weft
