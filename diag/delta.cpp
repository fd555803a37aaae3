#include <algorithm>
#include <map>

#include "diag/profile.hpp"

namespace weft::diag {

Profile difference(Profile after, const Profile& before) {
  using Labels = std::map<std::string, decltype(Label::value)>;
  std::map<std::pair<std::vector<std::uintptr_t>, Labels>, Sample> sums;
  const auto add = [&](const Sample& sample, std::int64_t sign) {
    Labels labels;
    for (const Label& label : sample.labels) labels[label.key] = label.value;
    Sample& sum = sums.try_emplace({sample.pcs, labels}, Sample{sample.pcs, {}, sample.labels}).first->second;
    sum.values.resize(sample.values.size());
    for (std::size_t i = 0; i < sum.values.size(); ++i) sum.values[i] += sign * sample.values[i];
  };
  for (const Sample& sample : after.samples) add(sample, 1);
  for (const Sample& sample : before.samples) add(sample, -1);
  after.samples.clear();
  for (auto& [key, sum] : sums) {
    if (std::any_of(sum.values.begin(), sum.values.end(), [](std::int64_t value) { return value != 0; })) {
      after.samples.push_back(std::move(sum));
    }
  }
  after.duration = after.time - before.time;
  return after;
}

}  // namespace weft::diag
