// What the sampled profiles record, and their findings as plain data. docs/profiles.md describes each profile.
// The setters return the previous value, and throw std::invalid_argument for a negative one.
#pragma once

#include <chrono>
#include <cstdint>
#include <iosfwd>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>
#include <weft/base/frame.hpp>

namespace weft {

struct ProfileInfo {
  std::string_view name;
  std::string_view description;
};

// All that write_profile() can write, by name.
std::span<const ProfileInfo> profiles();

// One allocation is sampled for every `bytes` on average: 1 takes them all, and 0 none. Until this is called the rate
// is 512 KiB, and a P that allocates very fast records the stacks of only some of its samples.
std::int64_t set_mem_profile_rate(std::int64_t bytes);

// Every wait of at least `rate` is recorded, and shorter ones in proportion. Zero, the default, records none.
std::chrono::nanoseconds set_block_profile_rate(std::chrono::nanoseconds rate);

// One contended unlock in `fraction` is recorded. Zero, the default, records none.
int set_mutex_profile_fraction(int fraction);

// A line that has paid for mark assists, under one set of labels. The figures are estimates, since the process began.
struct AssistPayer {
  Frame site;
  std::vector<std::pair<std::string, std::string>> labels;
  std::chrono::nanoseconds time{};
  std::int64_t assists = 0;
};

// The `most` that have paid the most, in that order.
std::vector<AssistPayer> top_assist_payers(std::size_t most = 10);

struct TypeUsage {
  std::string type;  // "app::Session", or "char[]" for an Array<char>
  std::int64_t bytes = 0;
  std::int64_t objects = 0;
};

// An estimate of what the last cycle found alive, largest first.
std::vector<TypeUsage> live_bytes_by_type();

// Samples the CPU time of the process's threads for as long as it exists.
class CpuProfile {
 public:
  // Throws std::logic_error if another exists, std::invalid_argument unless `hertz` is from 1 to 1000, and
  // std::system_error if the kernel refuses.
  explicit CpuProfile(int hertz = 100);
  ~CpuProfile();
  CpuProfile(const CpuProfile&) = delete;
  CpuProfile& operator=(const CpuProfile&) = delete;

  // Writes the samples so far, for pprof. Throws std::ios_base::failure if the stream fails.
  void write(std::ostream& out) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace weft
