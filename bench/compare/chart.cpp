#include "bench/compare/chart.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "bench/compare/table.hpp"

namespace bench {
namespace {

constexpr int kRowHeight = 18;
constexpr int kTop = 48;

double x_of(double ratio) { return 270 + 70 * std::clamp(std::log2(ratio), -2.0, 6.0); }

}  // namespace

std::string chart(const std::vector<Figure>& figures) {
  std::string bars;
  int y = kTop;
  for (const Figure& figure : figures) {
    const double target = target_of(figure).go;
    if (target == 0 || !figure.samples.contains("weft") || !figure.samples.contains("Go")) continue;
    const double ratio = ratio_of(median(figure.samples.at("weft")), median(figure.samples.at("Go")));
    bars += fmt::format(
        R"(<text x="120" y="{0}" text-anchor="end">{1}</text><path d="M{2:.0f} {3}H{4:.0f}" stroke="{5}" stroke-width="12"/>)"
        R"(<path d="M{6:.0f} {3}m0 -8v16" stroke="#222" stroke-width="2"/><text x="{7:.0f}" y="{0}">{8}</text>)"
        "\n",
        y + 4, figure.name, x_of(1), y, x_of(ratio), ratio >= target ? "#2a7ab9" : "#d9822b", x_of(target),
        std::max(x_of(ratio), x_of(target)) + 6, ratio_text(ratio));
    y += kRowHeight;
  }
  return fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="760" height="{0}" font-family="sans-serif" font-size="12">)"
      R"(<rect width="100%" height="100%" fill="#fff"/><text x="16" y="22" font-size="14">Go's figure over weft's: )"
      R"(longer is better. A tick is the target, and orange misses it.</text><path d="M{1:.0f} 36V{0}" stroke="#999"/>)"
      "\n{2}</svg>\n",
      y, x_of(1), bars);
}

}  // namespace bench
