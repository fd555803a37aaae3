#pragma once

#include <array>
#include <cstddef>
#include <cstring>

namespace weft::base {

// Clears the dead stack below the caller, whose stale words would otherwise show in the gaps of the next frames.
// Under AddressSanitizer the array would be in a fake frame, or below a red zone. That is not cleared, and once this
// returns it is ordinary stack again, which the next frames take and scans read.
template <std::size_t Bytes>
[[gnu::noinline, gnu::no_sanitize_address]] void wipe_stack() {
  std::array<std::byte, Bytes> dead;
  explicit_bzero(dead.data(), dead.size());
}

}  // namespace weft::base
