// The frames of an interpreter's script. Their PCs come from invent_pc(), so all that handles stacks handles these.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

namespace weft::base {

struct GuestFrame {
  std::uintptr_t site;  // 0 to be left out
  const GuestFrame* caller;
};

// Returns the caller's innermost frame, if any. Null until there is a guest.
inline constinit std::atomic<const GuestFrame* (*)()> find_guest_frames{nullptr};

// Fills `pcs` as far as it fits, and returns the count. The frames' owner must be the caller, or be held still.
inline std::size_t unwind_guest(const GuestFrame* frame, std::span<std::uintptr_t> pcs) {
  std::size_t count = 0;
  for (std::size_t depth = 0; frame != nullptr && depth < pcs.size(); frame = frame->caller, ++depth) {
    if (frame->site != 0) pcs[count++] = frame->site;
  }
  return count;
}

inline std::size_t unwind_guest_here(std::span<std::uintptr_t> pcs) {
  const auto find = find_guest_frames.load(std::memory_order_relaxed);
  return find != nullptr ? unwind_guest(find(), pcs) : 0;
}

}  // namespace weft::base
