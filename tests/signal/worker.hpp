#pragma once

#include <algorithm>
#include <functional>
#include <span>

#include "base/signal/thread_state.hpp"
#include "tests/signal/storm.hpp"

namespace weft::test {

// A thread whose id is known.
class Worker {
 public:
  explicit Worker(std::function<void()> body)
      : thread_([this, body = std::move(body)] {
          tid_ = gettid();
          body();
        }) {
    wait_until([this] { return tid_ != 0; });
  }

  [[nodiscard]] pid_t tid() const { return tid_; }
  void join() { thread_.join(); }
  void wait_until_asleep() const {
    wait_until([this] { return base::read_sleeping_call(tid_).has_value(); });
  }

 private:
  std::atomic<pid_t> tid_ = 0;
  std::jthread thread_;
};

inline constexpr std::uintptr_t kMarker = 0x1234'5678'9abc'def0;

// Keeps kMarker in a vector register and in no other.
inline void spin_with_marker(const std::atomic<bool>& stop) {
  static const std::uintptr_t marker = kMarker;
#if defined(__x86_64__)
  asm volatile("movq %1, %%xmm9; 1: cmpb $0, %0; je 1b; pxor %%xmm9, %%xmm9" ::"m"(stop), "m"(marker)
               : "xmm9", "cc", "memory");
#else
  asm volatile("ldr d20, %1; 1: ldrb w9, %0; cbz w9, 1b; movi d20, #0" ::"Q"(stop), "Q"(marker)
               : "v20", "x9", "memory");
#endif
}

inline bool holds_marker(std::span<const std::uintptr_t> words) { return std::ranges::count(words, kMarker) > 0; }

}  // namespace weft::test
