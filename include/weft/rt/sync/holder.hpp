// Who holds a lock: a goroutine or a plain thread, by a number that is not used again once it has exited.
#pragma once

#include <cstddef>
#include <cstdint>
#include <weft/base/thread_state.hpp>

namespace weft::detail {

// Twice a goroutine's id, or an odd number for a plain thread. Zero is nobody.
using Holder = std::uint64_t;

// Where a goroutine's record keeps its id, so that locks can read it inline.
inline constexpr std::size_t kGoroutineIdOffset = 128;

// Inside blocking(), this is the goroutine that called that.
Holder holder_off_goroutine() noexcept;

[[gnu::always_inline]] inline Holder this_holder() noexcept {
  const auto* record = reinterpret_cast<const std::byte*>(thread_state().goroutine);
  if (record == nullptr) [[unlikely]]
    return holder_off_goroutine();
  return 2 * *reinterpret_cast<const std::uint64_t*>(record + kGoroutineIdOffset);
}

}  // namespace weft::detail
