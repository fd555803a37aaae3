#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "base/signal/system_call.hpp"

namespace weft::base {

// How to go on with a blocking system call after a signal has ended it with EINTR.
struct CallRule {
  enum class Resume : std::uint8_t {
    kReissue,       // It has no timeout, an absolute one, or one that the kernel has counted down.
    kRestartBlock,  // The kernel keeps its deadline for restart_syscall, until the next sigreturn.
    kMilliseconds,  // Its timeout is an int, and the time already spent is lost.
    kTimespec,      // Likewise, a timespec.
    kReceive,       // Its first argument may be a socket with SO_RCVTIMEO.
    kSend,          // Likewise, SO_SNDTIMEO.
    kKernelOnly,    // Only the kernel knows whether it can be repeated: EINTR stands.
  };

  Resume resume = Resume::kReissue;
  std::size_t timeout_argument = 0;
  std::optional<std::size_t> mask_argument{};  // Where it takes a signal mask to wait under.

  [[nodiscard]] bool uses_descriptor() const { return resume == Resume::kReceive || resume == Resume::kSend; }
};

// Nothing for a call that does not block, or that cannot be made from a handler.
std::optional<CallRule> rule_for(const SystemCall& call);

// Whether a signal can end `call` with EINTR. Programs do not expect that of a regular file, for one.
bool is_interruptible(const SystemCall& call, const CallRule& rule);

}  // namespace weft::base
