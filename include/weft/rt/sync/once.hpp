#pragma once

#include <atomic>
#include <cstdint>
#include <utility>
#include <weft/base/function_ref.hpp>
#include <weft/rt/go.hpp>

namespace weft {

namespace rt {
struct LockInspector;
}

// Runs one function, once.
class Once {
 public:
  constexpr Once() noexcept = default;
  Once(const Once&) = delete;
  Once& operator=(const Once&) = delete;

  // The first call runs `f`, and no call returns until that is over, so one from inside `f` deadlocks. If `f` throws,
  // its own caller gets the exception, and it still counts as having run.
  template <class F>
  [[gnu::always_inline]] void call(F&& f) {
    // Release and acquire show every caller what the function did.
    if (state_.load(std::memory_order_acquire) != kDone) [[unlikely]]
      run_or_wait([&] { std::forward<F>(f)(); });
    detail::keep_frame();
  }

 private:
  friend rt::LockInspector;

  static constexpr std::uint64_t kDone = 1;
  static constexpr std::uint64_t kHasWaiters = 2;
  static constexpr unsigned kRunnerShift = 2;

  void run_or_wait(FunctionRef<void()> body);
  void finish() noexcept;

  std::atomic<std::uint64_t> state_{0};
};

}  // namespace weft
