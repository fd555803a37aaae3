#include "bench/compare/table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace bench {
namespace {

enum Column { kFigure, kUnit, kWeft, kPeer, kPeers, kRatio, kTarget, kMet };

std::string number(double value) { return value >= 100 ? fmt::format("{:.0f}", value) : fmt::format("{:.3g}", value); }

std::string summary(const std::vector<double>& samples) {
  if (samples.size() == 1) return number(samples.front());
  const auto [least, most] = std::minmax_element(samples.begin(), samples.end());
  return fmt::format("{} ({}-{})", number(median(samples)), number(*least), number(*most));
}

void judge(Row& row, const std::string& target, bool met) {
  row[kTarget] = target;
  row[kMet] = met ? "yes" : "NO";
}

void compare(Row& row, double ours, double theirs, double wanted) {
  const double ratio = ratio_of(ours, theirs);
  row[kRatio] = ratio_text(ratio);
  if (wanted > 0) judge(row, fmt::format("{}x", wanted), ratio >= wanted);
}

std::vector<Row> rows_of(const Figure& figure) {
  const Target target = target_of(figure);
  const auto ours = figure.samples.find(contenders().front().name);
  const bool measured = ours != figure.samples.end();

  std::vector<Row> rows;
  for (const Contender& peer : contenders()) {
    const auto theirs = figure.samples.find(peer.name);
    if (theirs == ours || theirs == figure.samples.end()) continue;
    Row& row = rows.emplace_back();
    row[kPeer] = peer.name;
    row[kPeers] = summary(theirs->second);
    const double wanted = peer.target != nullptr ? target.*peer.target : 0;
    if (measured) compare(row, median(ours->second), median(theirs->second), wanted);
  }

  Row& first = rows.empty() ? rows.emplace_back() : rows.front();
  first[kFigure] = figure.name;
  first[kUnit] = figure.unit;
  if (measured) {
    first[kWeft] = summary(ours->second);
    if (target.at_most > 0) judge(first, "at most " + number(target.at_most), median(ours->second) <= target.at_most);
  }
  return rows;
}

}  // namespace

double median(std::vector<double> samples) {
  std::sort(samples.begin(), samples.end());
  return (samples[(samples.size() - 1) / 2] + samples[samples.size() / 2]) / 2;
}

Target target_of(const Figure& figure) {
  const auto* found = std::find_if(std::begin(kTargets), std::end(kTargets),
                                   [&](const Target& target) { return target.figure == figure.name; });
  return found != std::end(kTargets) ? *found : Target{};
}

double ratio_of(double ours, double theirs) { return theirs == ours ? 1 : theirs / ours; }

std::string ratio_text(double ratio) {
  return std::isinf(ratio) ? "inf" : fmt::format("{:.2f}x", std::floor(ratio * 100 + 1e-9) / 100);
}

std::vector<Row> tabulate(const std::vector<Figure>& figures) {
  std::vector<Row> table = {{"Figure", "Unit", "weft", "Peer", "Peer's", "Ratio", "Target", "Met"}};
  for (const Figure& figure : figures) {
    const std::vector<Row> rows = rows_of(figure);
    table.insert(table.end(), rows.begin(), rows.end());
  }
  return table;
}

std::string render(const std::vector<Row>& rows) {
  std::array<std::size_t, std::tuple_size_v<Row>> widths{};
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) text += fmt::format("| {:{}} ", row[i], widths[i]);
    text += "|\n";
    if (&row != &rows.front()) continue;
    for (const std::size_t width : widths) text += '|' + std::string(width + 2, '-');
    text += "|\n";
  }
  return text;
}

}  // namespace bench
