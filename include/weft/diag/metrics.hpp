// The runtime's figures, under their names in Go's runtime/metrics. Reading one needs no P and stops nobody.
#pragma once

#include <iosfwd>
#include <string_view>
#include <vector>
#include <weft/gc/histogram.hpp>

namespace weft {

struct MetricInfo {
  std::string_view name;
  std::string_view description;
  bool is_cumulative = false;
  bool is_histogram = false;
};

std::vector<MetricInfo> metrics();

// Each throws std::invalid_argument for a metric of the other kind, and for an unknown name, suggesting near ones.
double metric(std::string_view name);
Histogram metric_histogram(std::string_view name);

// All of them in Prometheus's text format, named as its Go client names them. Throws std::ios_base::failure if the
// stream fails.
void write_prometheus(std::ostream& out);

}  // namespace weft
