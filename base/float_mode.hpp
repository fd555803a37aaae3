#pragma once

#include <cstdint>

namespace weft::base {

// The thread's rounding mode, exception masks and treatment of denormals. Unlike fesetmode, setting it costs next to
// nothing when it would make no change.
class FloatMode {
 public:
#if defined(__x86_64__)
  static FloatMode current() noexcept {
    FloatMode mode;
    asm volatile("stmxcsr %0\n\tfnstcw %1" : "=m"(mode.sse_), "=m"(mode.x87_));
    mode.sse_ &= ~kStatusFlags;
    return mode;
  }
  void restore() const noexcept {
    if (current() != *this) asm volatile("ldmxcsr %0\n\tfldcw %1" : : "m"(sse_), "m"(x87_));
  }
#else
  static FloatMode current() noexcept {
    FloatMode mode;
    asm volatile("mrs %0, fpcr" : "=r"(mode.control_));
    return mode;
  }
  void restore() const noexcept {
    if (current() != *this) asm volatile("msr fpcr, %0" : : "r"(control_));
  }
#endif

  bool operator==(const FloatMode&) const = default;

 private:
#if defined(__x86_64__)
  static constexpr std::uint32_t kStatusFlags = 0x3f;
  std::uint32_t sse_ = 0;
  std::uint16_t x87_ = 0;
#else
  std::uint64_t control_ = 0;
#endif
};

}  // namespace weft::base
