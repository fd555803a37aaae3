// A profile in memory, and the forms in which Go's tools read it. Writers throw std::ios_base::failure if the stream
// fails, and std::invalid_argument if a sample has not one value for each sample type.
#pragma once

#include <chrono>
#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace weft::diag {

struct ValueType {
  std::string type;  // "goroutine", "alloc_space".
  std::string unit;  // "count", "bytes", "nanoseconds".
};

struct Label {
  std::string key;
  std::variant<std::string, std::int64_t> value;
};

struct Sample {
  std::vector<std::uintptr_t> pcs{};  // As base/unwind.hpp gives them.
  std::vector<std::int64_t> values{};
  std::vector<Label> labels{};
};

struct Profile {
  std::vector<ValueType> sample_types{};
  std::string default_sample_type{};  // If empty, pprof shows the last.
  ValueType period_type{};
  std::int64_t period = 0;
  std::chrono::system_clock::time_point time = std::chrono::system_clock::now();
  std::chrono::nanoseconds duration{};
  std::vector<std::string> comments{};
  std::vector<Sample> samples{};
  bool hide_runtime = true;  // As in base::FrameOptions. A CPU profile wants to see inside weft.
};

// An empty profile whose one value counts things, such as "goroutine" or "goroutineleak".
Profile count_profile(const std::string& name);

// The two halves of write_profile().
Profile collect_profile(std::string_view name);
void write_collected(std::string_view name, Profile profile, std::ostream& out, int debug);

// How two readings of one profile differ. Samples that have not changed are left out.
Profile difference(Profile after, const Profile& before);

// Gzipped protobuf, with all symbols in it: pprof needs no binary.
void write_pprof(const Profile& profile, std::ostream& out);

// Go's debug=1 text for a count profile, from the first sample type. Equal samples are merged.
void write_count_text(const Profile& profile, std::ostream& out);

// The pieces of that text which Go's other text profiles share: "@ 0x4a1b 0x4c2d", a "#" line for any labels, and one
// for each frame.
std::string address_text(const Sample& sample);
std::string labels_text(const Sample& sample);
std::string frames_text(const Sample& sample, bool hide_runtime);

// For writers: checks the samples, and looks up all their symbols at once.
void prepare_to_write(const Profile& profile);

// For writers: writes and flushes, or throws.
void write_or_throw(std::string_view bytes, std::ostream& out);

}  // namespace weft::diag
