// The heap and allocs profiles, and live bytes by type.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <weft/diag/sampling.hpp>

#include "diag/sampled/samples.hpp"
#include "gc/observe/heap_sampler.hpp"
#include "gc/observe/samples.hpp"
#include "rt/start.hpp"

namespace weft::diag {
namespace {

using Entry = base::SampleTable::Entry;

enum HeapValue : std::uint8_t { kAllocObjects, kAllocSpace, kInUseObjects, kInUseSpace };

// From a detail::kTypeName, which GCC ends with "[with T = name]" and Clang with "[T = name]".
std::string type_name(std::string_view text) {
  constexpr std::string_view kMark = "T = ";
  if (text.empty()) return "(other)";
  const std::size_t mark = text.find(kMark);
  if (mark == std::string_view::npos) return std::string(text);
  text.remove_prefix(mark + kMark.size());
  text.remove_suffix(1);
  std::string name(text);
  if (const std::size_t gap = name.rfind(" []"); gap != std::string::npos) name.erase(gap, 1);
  return name;
}

// The table's overflow has no size. pprof refuses bytes that are in no object.
std::int64_t objects_in(std::int64_t bytes, std::size_t size) {
  if (bytes == 0 || size == 0) return bytes != 0 ? 1 : 0;
  return std::llround(static_cast<double>(bytes) / static_cast<double>(size));
}

std::string values_text(const std::vector<std::int64_t>& values) {
  return fmt::format("{}: {} [{}: {}]", values[kInUseObjects], values[kInUseSpace], values[kAllocObjects],
                     values[kAllocSpace]);
}

}  // namespace

Profile heap_profile() {
  Profile profile{.sample_types = {{"alloc_objects", "count"},
                                   {"alloc_space", "bytes"},
                                   {"inuse_objects", "count"},
                                   {"inuse_space", "bytes"}},
                  .period_type = {"space", "bytes"},
                  .period = gc::heap_sample_rate};
  gc::heap_samples.for_each([&](const Entry& entry) {
    Sample& sample = profile.samples.emplace_back(sample_of(entry));
    const std::int64_t allocated = sample.values[0];
    const std::int64_t in_use = sample.values[1];
    sample.values = {objects_in(allocated, entry.key.size), allocated, objects_in(in_use, entry.key.size), in_use};
    sample.labels.push_back({"bytes", static_cast<std::int64_t>(entry.key.size)});
    sample.labels.push_back({"weft.type", type_name(entry.key.type)});
  });
  return profile;
}

void write_heap_text(Profile profile, std::ostream& out) {
  prepare_to_write(profile);
  sort_by_value(profile.samples, kInUseSpace);
  std::vector<std::int64_t> totals(profile.sample_types.size());
  std::string text;
  for (const Sample& sample : profile.samples) {
    std::transform(totals.begin(), totals.end(), sample.values.begin(), totals.begin(), std::plus());
    text += fmt::format("{} {}", values_text(sample.values), stack_text(sample));
  }
  // The header gives twice the rate. These values are scaled already, and a rate of 1 has pprof leave them so.
  write_or_throw(fmt::format("heap profile: {} @ heap/2\n{}", values_text(totals), text), out);
}

Profile allocs_profile() {
  Profile profile = heap_profile();
  profile.default_sample_type = "alloc_space";
  return profile;
}

}  // namespace weft::diag

std::int64_t weft::set_mem_profile_rate(std::int64_t bytes) {
  diag::check_rate("set_mem_profile_rate", bytes);
  rt::ensure_started();  // which reads GODEBUG
  const std::int64_t previous = gc::heap_sample_rate;
  gc::is_heap_rate_exact = true;
  gc::heap_sample_rate = bytes;
  return previous;
}

std::vector<weft::TypeUsage> weft::live_bytes_by_type() {
  std::map<std::string, TypeUsage> by_name;
  gc::type_samples.for_each([&](const diag::Entry& entry) {
    const std::int64_t bytes = std::llround(entry.values[1].load());
    if (bytes == 0) return;
    TypeUsage& usage = by_name[diag::type_name(entry.key.type)];
    usage.bytes += bytes;
    usage.objects += diag::objects_in(bytes, entry.key.size);
  });
  std::vector<TypeUsage> types;
  types.reserve(by_name.size());
  for (const auto& [name, usage] : by_name) types.push_back({name, usage.bytes, usage.objects});
  std::stable_sort(types.begin(), types.end(), [](const auto& a, const auto& b) { return a.bytes > b.bytes; });
  return types;
}
