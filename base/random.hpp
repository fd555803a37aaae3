#pragma once

#include <cstdint>

namespace weft::base {

// Quick and statistically sound (wyrand), for scheduling choices. Not for secrets.
class Random {
 public:
  explicit constexpr Random(std::uint64_t seed) noexcept : state_(seed) {}

  // Uniform in [0, bound), to within 2^-32.
  std::uint32_t below(std::uint32_t bound) noexcept {
    state_ += 0xa0761d6478bd642f;
    const __uint128_t product = static_cast<__uint128_t>(state_) * (state_ ^ 0xe7037ed1a0b428db);
    const auto bits = static_cast<std::uint32_t>(product >> 64U) ^ static_cast<std::uint32_t>(product);
    return static_cast<std::uint32_t>((std::uint64_t{bits} * bound) >> 32U);
  }

 private:
  std::uint64_t state_;
};

}  // namespace weft::base
