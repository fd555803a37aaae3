#pragma once

#include <ucontext.h>

#include <cstdint>
#include <optional>

#include "base/signal/thread_state.hpp"

namespace weft::base {

// The call that the sender saw a thread asleep in, small enough to travel in the signal's siginfo. The thread may have
// moved on since, so the handler believes it only if the saved registers match.
class Sighting {
 public:
  Sighting() = default;
  explicit Sighting(const SleepingCall& sleeping);

  // The call, if the context is just behind it.
  [[nodiscard]] std::optional<SystemCall> call_behind(const ucontext_t& context) const;

 private:
  std::uintptr_t overwritten_word_ = 0;
  std::uint64_t digest_ = 0;
};

}  // namespace weft::base
