// The profiles of lost time (assist, block and mutex), and that of threads.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <tuple>
#include <weft/diag/sampling.hpp>

#include "base/stack_frames.hpp"
#include "diag/sampled/samples.hpp"
#include "gc/observe/samples.hpp"
#include "rt/observe/samples.hpp"
#include "rt/observe/status.hpp"

namespace weft::diag {
namespace {

enum DelayValue : std::uint8_t { kCount, kDelay };

Profile delay_profile(const base::SampleTable& table, const std::string& counted) {
  return {.sample_types = {{counted, "count"}, {"delay", "nanoseconds"}},
          .period_type = {counted, "count"},
          .period = 1,
          .samples = samples_of(table)};
}

// The values are scaled already, so pprof must be told of no sampling period but 1.
void write_delays(Profile profile, std::string_view heading, std::ostream& out) {
  prepare_to_write(profile);
  sort_by_value(profile.samples, kDelay);
  std::string text = fmt::format("--- {}:\ncycles/second={}\nsampling period=1\n", heading, base::kSecond);
  for (const Sample& sample : profile.samples) {
    text += fmt::format("{} {} {}", sample.values[kDelay], sample.values[kCount], stack_text(sample));
  }
  write_or_throw(text, out);
}

}  // namespace

Profile assist_profile() { return delay_profile(gc::assist_samples, "assists"); }

Profile block_profile() { return delay_profile(rt::block_samples, "contentions"); }

Profile mutex_profile() { return delay_profile(rt::mutex_samples, "contentions"); }

Profile thread_profile() {
  Profile profile = count_profile("threadcreate");
  profile.samples = samples_of(rt::thread_samples);
  for (Sample& sample : profile.samples) sample.values.resize(1);
  return profile;
}

void write_contention_text(Profile profile, std::ostream& out) { write_delays(std::move(profile), "contention", out); }

void write_mutex_text(Profile profile, std::ostream& out) { write_delays(std::move(profile), "mutex", out); }

}  // namespace weft::diag

std::chrono::nanoseconds weft::set_block_profile_rate(std::chrono::nanoseconds rate) {
  diag::check_rate("set_block_profile_rate", rate.count());
  static constinit base::SpinLock setters;
  const base::Critical critical;
  const std::lock_guard lock(setters);
  const std::chrono::nanoseconds previous(+rt::block_rate);
  rt::block_rate = rate.count();
  rt::set_observer(rt::kBlockProfiler, rate.count() != 0);
  return previous;
}

int weft::set_mutex_profile_fraction(int fraction) {
  diag::check_rate("set_mutex_profile_fraction", fraction);
  const int previous = rt::mutex_fraction;
  rt::mutex_fraction = fraction;
  return previous;
}

std::vector<weft::AssistPayer> weft::top_assist_payers(std::size_t most) {
  const diag::Profile profile = diag::delay_profile(gc::assist_samples, "assists");
  diag::prepare_to_write(profile);
  std::vector<AssistPayer> payers;
  std::map<std::tuple<std::string, std::string, int, decltype(AssistPayer::labels)>, std::size_t> indices;
  for (const diag::Sample& sample : profile.samples) {
    AssistPayer payer{.site = base::user_frame(sample.pcs), .labels = {}};
    for (const auto& [key, value] : sample.labels) payer.labels.emplace_back(key, std::get<std::string>(value));
    const auto [index, is_new] =
        indices.try_emplace({payer.site.function, payer.site.file, payer.site.line, payer.labels}, payers.size());
    if (is_new) payers.push_back(std::move(payer));
    payers[index->second].assists += sample.values[diag::kCount];
    payers[index->second].time += std::chrono::nanoseconds(sample.values[diag::kDelay]);
  }
  std::stable_sort(payers.begin(), payers.end(), [](const auto& a, const auto& b) { return a.time > b.time; });
  payers.resize(std::min(most, payers.size()));
  return payers;
}
