// Medians, spreads and ratios, beside the targets.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "bench/compare/measure.hpp"

namespace bench {

double median(std::vector<double> samples);
Target target_of(const Figure& figure);
double ratio_of(double ours, double theirs);
// Rounded down, so that a miss never shows as the target's own figure.
std::string ratio_text(double ratio);

using Row = std::array<std::string, 8>;

// A heading, then a row for each figure and peer.
std::vector<Row> tabulate(const std::vector<Figure>& figures);

// A Markdown table, padded so that it also reads well on a terminal.
std::string render(const std::vector<Row>& rows);

}  // namespace bench
