// Metrics by name.
#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>
#include <string>
#include <utility>
#include <weft/diag/metrics.hpp>

#include "base/escape.hpp"
#include "base/text.hpp"
#include "diag/metrics/table.hpp"

namespace weft {
namespace {

constexpr std::size_t kLongestName = 100;
constexpr std::size_t kSuggestions = 3;

// The fewest edits that make `typed` a part of `name`, since people leave out the unit or the start.
std::size_t distance(std::string_view typed, std::string_view name) {
  std::vector<std::size_t> row(name.size() + 1);
  for (const char letter : typed) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t replaced = diagonal + (letter == name[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return *std::min_element(row.begin(), row.end());
}

[[noreturn]] void refuse(std::string_view function, std::string_view name) {
  name = name.substr(0, kLongestName);
  const std::string typed = base::lower_case(base::trim(name));
  std::vector<std::pair<std::size_t, std::string_view>> ranked;
  for (const MetricInfo& info : metrics()) {
    if (info.name == name) {
      throw std::invalid_argument(fmt::format(
          "weft::{}: \"{}\" is {}", function, name,
          info.is_histogram ? "a histogram: use weft::metric_histogram" : "a single number: use weft::metric"));
    }
    ranked.emplace_back(distance(typed, info.name) * kLongestName + info.name.size(), info.name);
  }
  std::sort(ranked.begin(), ranked.end());
  std::string message =
      fmt::format("weft::{}: there is no \"{}\". weft::metrics() lists them all; the nearest are:", function,
                  base::escaped(name, base::Escape::kQuotes));
  for (std::size_t i = 0; i < kSuggestions; ++i) message += fmt::format("\n  {}", ranked[i].second);
  throw std::invalid_argument(message);
}

auto read(std::string_view function, std::string_view name, auto table) {
  const auto found = std::find_if(table.begin(), table.end(), [&](const auto& row) { return row.name == name; });
  if (found == table.end()) refuse(function, name);
  diag::Readings readings;
  return found->read(readings);
}

}  // namespace

std::vector<MetricInfo> metrics() {
  std::vector<MetricInfo> all;
  for (const diag::Scalar& row : diag::scalars()) {
    all.push_back({row.name, row.description, row.kind == diag::Scalar::kCounter, false});
  }
  for (const diag::Distribution& row : diag::distributions()) all.push_back({row.name, row.description, true, true});
  return all;
}

double metric(std::string_view name) { return read("metric", name, diag::scalars()); }

Histogram metric_histogram(std::string_view name) { return read("metric_histogram", name, diag::distributions()); }

}  // namespace weft
