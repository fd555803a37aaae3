#include "tests/soak/mix/gauges.hpp"

#include <dirent.h>
#include <fcntl.h>

#include <algorithm>
#include <span>
#include <thread>

#include "base/os.hpp"
#include "base/proc_file.hpp"
#include "base/signal/thread_state.hpp"
#include "tests/soak/mix/soak.hpp"

namespace soak {
namespace {

constexpr std::size_t kMiB = 1 << 20;

double anonymous_memory() {
  base::ProcFile status("/proc/self/status");
  while (std::optional<std::string_view> line = status.next_line()) {
    if (base::take_field(*line) == "RssAnon:") return base::parse_number(base::take_field(*line), 10) / 1024.0;
  }
  base::fatal("soak: /proc/self/status has no RssAnon");
}

double open_descriptors() {
  DIR* const folder = opendir("/proc/self/fd");
  if (folder == nullptr) base::fatal("soak: cannot read /proc/self/fd");
  int count = -3;  // for ".", ".." and the folder's own
  while (readdir(folder) != nullptr) ++count;
  closedir(folder);
  return count;
}

double quantile(std::span<const double> readings, double fraction) {
  std::vector<double> sorted(readings.begin(), readings.end());
  std::sort(sorted.begin(), sorted.end());
  return sorted[static_cast<std::size_t>(fraction * static_cast<double>(sorted.size() - 1))];
}

struct Gauge {
  std::string_view name;
  std::string_view unit;
  double slack;
  double (*read)();
  void (*leak)();  // the planted fault of the same name
};

constexpr std::array<Gauge, 4> kGauges{{
    {"memory", " MiB", 8, anonymous_memory,
     [] {
       static std::vector<std::string> kept;
       kept.emplace_back(24 * kMiB, 'x');
     }},
    {"heap", " MiB", 0.5, [] { return static_cast<double>(gc_stats().live_bytes) / kMiB; },
     [] {
       static std::vector<Array<char>> kept;
       kept.push_back(make_array<char>(2 * kMiB));
     }},
    {"threads", "", 12, [] { return static_cast<double>(base::count_threads()); },
     [] {
       for (int i = 0; i < 40; ++i) std::thread(base::sleep_for_ever).detach();
     }},
    {"descriptors", "", 2, open_descriptors,
     [] {
       for (int i = 0; i < 10; ++i) open("/dev/null", O_RDONLY);
     }},
}};

}  // namespace

void Gauges::read() {
  for (std::size_t i = 0; i < kGauges.size(); ++i) {
    if (planted_fault == kGauges[i].name) kGauges[i].leak();
    readings_[i].push_back(kGauges[i].read());
  }
}

std::string Gauges::latest() const {
  std::string text;
  for (std::size_t i = 0; i < kGauges.size(); ++i)
    text += fmt::format(", {} {:.4g}{}", kGauges[i].name, readings_[i].back(), kGauges[i].unit);
  return text;
}

void Gauges::judge(bool is_short) const {
  for (std::size_t i = 0; i < kGauges.size(); ++i) {
    const Gauge& gauge = kGauges[i];
    const std::span<const double> all = readings_[i];
    const std::size_t quarter = all.size() / 4;
    // A short run is still warming up, so only a clear rise counts.
    const double early = quantile(all.subspan(quarter, quarter), is_short ? 1 : 0.5);
    const double late = quantile(all.last(quarter), is_short ? 0 : 0.5);
    fmt::print("  {:<12} {:.4g}{} in the second quarter, {:.4g} in the last\n", gauge.name, early, gauge.unit, late);
    check(late <= 1.1 * early + gauge.slack * (is_short ? 6 : 1), fmt::format("growth in {}", gauge.name));
  }
}

}  // namespace soak
