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

// Unwinding leaves other goroutines' addresses on the stack that does it, so a detector takes the snapshots.
void write_tracebacks(std::ostream& out) {
  std::string text;
  leakcheck::run_detector([&](base::Range) {
    rt::write_goroutines([&](std::string_view piece) { text += piece; }, rt::Census().goroutines());
  });
  write_or_throw(text, out);
}

Profile take_census() {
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

Profile goroutine_profile() {
  Profile profile;
  leakcheck::run_detector([&](base::Range) { profile = take_census(); });
  return profile;
}

Profile goroutineleak_profile() { return leak_profile(leakcheck::find_proofs()); }

void write_counts(Profile profile, std::ostream& out) {  // NOLINT(performance-unnecessary-value-param)
  write_count_text(profile, out);
}

struct ProfileKind {
  ProfileInfo info;
  Profile (*collect)();
  void (*write_text)(Profile profile, std::ostream& out);
};

constexpr auto kKinds = std::to_array<ProfileKind>({
    {{"allocs", "Where managed memory has been allocated, since the process began"}, allocs_profile, write_heap_text},
    {{"assist", "Where allocation has had to stop and mark for the collector"}, assist_profile, write_contention_text},
    {{"block", "Where goroutines have waited on channels and locks; needs set_block_profile_rate"},
     block_profile,
     write_contention_text},
    {{"goroutine", "The stack of every goroutine"}, goroutine_profile, write_counts},
    {{"goroutineleak", "The stacks of goroutines that can never wake; runs a cycle"},
     goroutineleak_profile,
     write_counts},
    {{"heap", "Where the memory that the last cycle found alive was allocated"}, heap_profile, write_heap_text},
    {{"mutex", "The unlocks that others have waited for; needs set_mutex_profile_fraction"},
     mutex_profile,
     write_mutex_text},
    {{"threadcreate", "What made the runtime start each of its threads"}, thread_profile, write_counts},
});

const ProfileKind& kind_of(std::string_view name) {
  for (const ProfileKind& kind : kKinds) {
    if (kind.info.name == name) return kind;
  }
  std::string names;
  for (const ProfileKind& kind : kKinds) names += fmt::format("\n  {}", kind.info.name);
  throw std::invalid_argument(fmt::format("weft::write_profile: there is no \"{}\". There are:{}", name, names));
}

}  // namespace

Profile collect_profile(std::string_view name) { return kind_of(name).collect(); }

void write_collected(std::string_view name, Profile profile, std::ostream& out, int debug) {
  if (debug == 0) return write_pprof(profile, out);
  // As in Go, the leak profile too lists every goroutine then, and says of some that they have leaked.
  if (debug >= 2 && name.starts_with("goroutine")) return write_tracebacks(out);
  kind_of(name).write_text(std::move(profile), out);
}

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
  if (name == "goroutine" && debug >= 2) return diag::write_tracebacks(out);  // One census is enough.
  diag::write_collected(name, diag::collect_profile(name), out, debug);
}
