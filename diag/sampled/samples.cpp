#include "diag/sampled/samples.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "rt/goroutine/heritage.hpp"

namespace weft::diag {

Sample sample_of(const base::SampleTable::Entry& entry) {
  Sample sample{.pcs = {entry.key.pcs.begin(), entry.key.pcs.end()},
                .values = {std::llround(entry.values[0].load()), std::llround(entry.values[1].load())}};
  for (std::string_view text = entry.key.labels; !text.empty();) {
    const auto [key, value] = rt::take_label(text);
    sample.labels.push_back({std::string(key), std::string(value)});
  }
  return sample;
}

std::vector<Sample> samples_of(const base::SampleTable& table) {
  std::vector<Sample> samples;
  table.for_each([&](const base::SampleTable::Entry& entry) { samples.push_back(sample_of(entry)); });
  return samples;
}

void check_rate(const char* setter, std::int64_t rate) {
  if (rate < 0) throw std::invalid_argument(fmt::format("weft::{}({}): it must be 0, for off, or more", setter, rate));
}

void sort_by_value(std::vector<Sample>& samples, std::size_t index) {
  std::stable_sort(samples.begin(), samples.end(),
                   [index](const Sample& a, const Sample& b) { return a.values[index] > b.values[index]; });
}

std::string stack_text(const Sample& sample) {
  return fmt::format("{}\n{}{}\n", address_text(sample), labels_text(sample), frames_text(sample, true));
}

}  // namespace weft::diag
