// Whether an exception can get from a blocked call to the bottom of its goroutine's stack.
#pragma once

#include <unwind.h>

#include <weft/base/function_ref.hpp>

#include "rt/goroutine/goroutine.hpp"

namespace weft::leakcheck {

// Asks each frame's personality routine, as the search phase of a throw would. Nothing is unwound.
class UnwindProbe {
 public:
  // A probe needs a live exception, so it exists only during a call.
  static void with(FunctionRef<void(const UnwindProbe&)> use);

  // For a waiting goroutine, whose context the caller holds.
  [[nodiscard]] bool reaches_bottom(const rt::Goroutine& goroutine, const void* context) const;

 private:
  UnwindProbe(_Unwind_Exception* exception, const void* as_unwinding)
      : exception_(exception), as_unwinding_(as_unwinding) {}

  _Unwind_Exception* exception_;
  const void* as_unwinding_;
};

// The probe cannot see all that ends in std::terminate: GCC describes some noexcept code as an ordinary clean-up, and a
// destructor may throw. After this, a goroutine that is being reclaimed stops there for good, and the process goes on.
void contain_failed_unwinding();

}  // namespace weft::leakcheck
