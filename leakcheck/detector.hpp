// Where leak checks run: in a goroutine of the runtime's, on a stack of a size that users' goroutines seldom have.
// Checking handles the addresses of other goroutines' frames, and any copy left on the caller's stack, or on one that
// is used again, would hide a leak.
#pragma once

#include <weft/base/function_ref.hpp>

#include "base/os.hpp"
#include "base/pages.hpp"
#include "rt/goroutine/wait_reason.hpp"

namespace weft::leakcheck {

// Waits for `body`, and rethrows what it throws. It is given the caller's stack, if that is a plain thread's.
void run_detector(FunctionRef<void(base::Range caller_stack)> body);

// Clears what a detector's earlier calls have left below its current frame.
void scrub_detector();

// Set once. By default, waiting for one is never a leak, and keeps a synctest bubble's clock still.
class Flag {
 public:
  constexpr Flag() = default;
  explicit Flag(rt::WaitReason reason) : reason_(reason) {}

  // A waiter may destroy the flag as soon as it sees it set.
  void set();
  // Returns whether it is set.
  bool wait(base::Nanos deadline = base::kNever);

 private:
  rt::WaitReason reason_ = rt::WaitReason::kLeakCheck;
  bool is_set_ = false;  // under the lot's lock
};

}  // namespace weft::leakcheck
