#pragma once

#include <string_view>

namespace weft {

// A scalar metric, under its name in Go's runtime/metrics. Throws std::invalid_argument, listing the names, for an
// unknown one.
double metric(std::string_view name);

}  // namespace weft
