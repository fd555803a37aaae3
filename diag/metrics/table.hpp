// Every metric: its name, its meaning and how to read it.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "diag/metrics/readings.hpp"

namespace weft::diag {

struct Scalar {
  enum Kind : std::uint8_t { kGauge, kCounter };

  std::string_view name;
  Kind kind;
  std::string_view description;
  double (*read)(Readings&);
};

struct Distribution {
  std::string_view name;
  std::string_view description;
  Histogram (*read)(Readings&);
};

std::span<const Scalar> scalars();
std::span<const Distribution> distributions();

}  // namespace weft::diag
