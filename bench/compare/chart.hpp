#pragma once

#include <string>
#include <vector>

#include "bench/compare/measure.hpp"

namespace bench {

// An SVG with a bar for each figure that has a target against Go: the ratio, on a logarithmic scale, and the target.
std::string chart(const std::vector<Figure>& figures);

}  // namespace bench
