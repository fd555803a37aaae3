#pragma once

#include <cstdint>
#include <weft/base/thread_state.hpp>

#include "base/os.hpp"

namespace weft::base {

// Uniform in [0, bound), to within 2^-32. Quick and statistically sound (wyrand), but not for secrets.
inline std::uint32_t random_below(std::uint32_t bound) noexcept {
  std::uint64_t& state = detail::thread_state().random;
  if (state == 0) [[unlikely]]
    state = static_cast<std::uint64_t>(now()) * reinterpret_cast<std::uintptr_t>(&state);
  state += 0xa0761d6478bd642f;
  const __uint128_t product = static_cast<__uint128_t>(state) * (state ^ 0xe7037ed1a0b428db);
  const auto bits = static_cast<std::uint32_t>(product >> 64U) ^ static_cast<std::uint32_t>(product);
  return static_cast<std::uint32_t>((std::uint64_t{bits} * bound) >> 32U);
}

}  // namespace weft::base
