// The profiles, by name.
#include <fmt/format.h>

#include <array>
#include <map>
#include <stdexcept>
#include <weft/diag/profiles.hpp>
#include <weft/diag/sampling.hpp>

#include "base/metadata.hpp"
#include "diag/leak_formats.hpp"
#include "diag/sampled/samples.hpp"
#include "leakcheck/detector.hpp"
#include "leakcheck/report/gather.hpp"
#include "rt/debug/snapshot.hpp"

namespace weft::diag {
namespace {

void write_counts(const Profile& profile, std::ostream& out, int debug) {
  debug == 0 ? write_pprof(profile, out) : write_count_text(profile, out);
}

// Unwinding leaves other goroutines' addresses on the stack that does it, so a detector takes the snapshots.
void write_tracebacks(std::ostream& out) {
  std::string text;
  leakcheck::run_detector([&](base::Range) {
    rt::write_goroutines([&](std::string_view piece) { text += piece; }, rt::Census().goroutines());
  });
  write_or_throw(text, out);
}

Profile goroutine_profile() {
  base::MetadataMap<std::uint64_t, Ptr<const rt::Heritage>> heritages;
  const rt::Census census([&](const rt::Goroutine& goroutine) {
    const rt::Heritage* heritage = rt::heritage_of(goroutine);
    if (heritage != nullptr && heritage->labels.size() != 0)
      heritages[goroutine.id] = detail::PtrAccess::adopt(heritage);
    return !goroutine.is_system;
  });
  Profile profile = count_profile("goroutine");
  std::map<std::pair<const std::uintptr_t*, const rt::Heritage*>, std::size_t> indices;
  for (const rt::Snapshot& goroutine : census.goroutines()) {
    const auto labelled = heritages.find(goroutine.id);
    const rt::Heritage* heritage = labelled != heritages.end() ? labelled->second.get() : nullptr;
    const auto [index, is_new] = indices.try_emplace({goroutine.pcs.data(), heritage}, profile.samples.size());
    if (is_new) profile.samples.push_back({.pcs = {goroutine.pcs.begin(), goroutine.pcs.end()}, .values = {0}});
    Sample& sample = profile.samples[index->second];
    if (++sample.values[0] != 1 || heritage == nullptr) continue;
    for (const auto& [key, value] : heritage->labels) sample.labels.push_back({std::string(key), std::string(value)});
  }
  return profile;
}

void write_goroutine_profile(std::ostream& out, int debug) {
  if (debug >= 2) return write_tracebacks(out);
  Profile profile;
  leakcheck::run_detector([&](base::Range) { profile = goroutine_profile(); });
  write_counts(profile, out, debug);
}

// As in Go, debug=2 lists every goroutine, and says of some that they have leaked.
void write_leak_profile(std::ostream& out, int debug) {
  const LeakReport report = leakcheck::find_proofs();
  debug >= 2 ? write_tracebacks(out) : write_counts(leak_profile(report), out, debug);
}

struct ProfileKind {
  ProfileInfo info;
  void (*write)(std::ostream& out, int debug);
};

constexpr auto kKinds = std::to_array<ProfileKind>({
    {{"allocs", "Where managed memory has been allocated, since the process began"}, write_allocs_profile},
    {{"assist", "Where allocation has had to stop and mark for the collector"}, write_assist_profile},
    {{"block", "Where goroutines have waited on channels and locks; needs set_block_profile_rate"},
     write_block_profile},
    {{"goroutine", "The stack of every goroutine"}, write_goroutine_profile},
    {{"goroutineleak", "The stacks of goroutines that can never wake; runs a cycle"}, write_leak_profile},
    {{"heap", "Where the memory that the last cycle found alive was allocated"}, write_heap_profile},
    {{"mutex", "The unlocks that others have waited for; needs set_mutex_profile_fraction"}, write_mutex_profile},
    {{"threadcreate", "What made the runtime start each of its threads"}, write_thread_profile},
});

}  // namespace
}  // namespace weft::diag

std::span<const weft::ProfileInfo> weft::profiles() {
  static constexpr auto kInfos = [] {
    std::array<ProfileInfo, diag::kKinds.size()> infos;
    for (std::size_t i = 0; i < infos.size(); ++i) infos[i] = diag::kKinds[i].info;
    return infos;
  }();
  return kInfos;
}

void weft::detail::write_profile(std::string_view name, std::ostream& out, int debug) {
  if (debug < 0)
    throw std::invalid_argument(fmt::format("weft::write_profile: debug is {}; it must be 0 or more", debug));
  for (const diag::ProfileKind& kind : diag::kKinds) {
    if (kind.info.name == name) return kind.write(out, debug);
  }
  std::string names;
  for (const diag::ProfileKind& kind : diag::kKinds) names += fmt::format("\n  {}", kind.info.name);
  throw std::invalid_argument(fmt::format("weft::write_profile: there is no \"{}\". There are:{}", name, names));
}
