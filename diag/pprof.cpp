// Encodes a Profile as pprof's profile.proto.
#define ZLIB_CONST
#include <sys/auxv.h>
#include <zlib.h>

#include <limits>
#include <map>
#include <memory>
#include <protozero/pbf_builder.hpp>
#include <stdexcept>
#include <unordered_map>

#include "base/escape.hpp"
#include "base/stack_frames.hpp"
#include "diag/profile.hpp"

namespace weft::diag {
namespace {

// The field numbers of each message.
using Tag = protozero::pbf_tag_type;
enum class ProfileField : Tag {
  kSampleType = 1,
  kSample = 2,
  kMapping = 3,
  kLocation = 4,
  kFunction = 5,
  kStringTable = 6,
  kTimeNanos = 9,
  kDurationNanos = 10,
  kPeriodType = 11,
  kPeriod = 12,
  kComment = 13,
  kDefaultSampleType = 14,
};
enum class ValueTypeField : Tag { kType = 1, kUnit };
enum class SampleField : Tag { kLocationId = 1, kValue, kLabel };
enum class LabelField : Tag { kKey = 1, kText, kNumber };
enum class MappingField : Tag {
  kId = 1,
  kStart,
  kLimit,
  kFileOffset,
  kFilename,
  kBuildId,
  kHasFunctions,
  kHasFilenames,
  kHasLineNumbers,
  kHasInlineFrames,
};
enum class LocationField : Tag { kId = 1, kMappingId, kAddress, kLine };
enum class LineField : Tag { kFunctionId = 1, kLine };
enum class FunctionField : Tag { kId = 1, kName, kSystemName, kFilename, kStartLine };

template <class Field>
using Message = protozero::pbf_builder<Field>;

// Strings, functions, mappings and locations are each written once, when first needed. Protobuf lets fields come in
// any order, but not inside another message, so those of each kind go to a buffer of their own.
class Encoder {
 public:
  std::string encode(const Profile& profile) && {
    string_id("");
    // pprof takes the first mapping for the program.
    mapping_id(base::symbolize(getauxval(AT_ENTRY)).mapping);

    Message<ProfileField> message(body_);
    for (const ValueType& type : profile.sample_types) add_value_type(message, ProfileField::kSampleType, type);
    add_value_type(message, ProfileField::kPeriodType, profile.period_type);
    message.add_int64(ProfileField::kPeriod, profile.period);
    message.add_int64(ProfileField::kTimeNanos, std::chrono::nanoseconds(profile.time.time_since_epoch()).count());
    message.add_int64(ProfileField::kDurationNanos, profile.duration.count());
    message.add_int64(ProfileField::kDefaultSampleType, string_id(profile.default_sample_type));
    for (const std::string& comment : profile.comments) message.add_int64(ProfileField::kComment, string_id(comment));
    for (const Sample& sample : profile.samples) add_sample(message, sample, profile.hide_runtime);
    return body_ + mappings_ + locations_ + functions_ + strings_;
  }

 private:
  // The frames that are shown of one PC.
  using Location = std::vector<const base::SourceFrame*>;

  void add_value_type(Message<ProfileField>& profile, ProfileField field, const ValueType& type) {
    Message<ValueTypeField> message(profile, field);
    message.add_int64(ValueTypeField::kType, string_id(type.type));
    message.add_int64(ValueTypeField::kUnit, string_id(type.unit));
  }

  void add_sample(Message<ProfileField>& profile, const Sample& sample, bool hide_runtime) {
    const std::vector<std::uint64_t> ids = location_ids(sample, hide_runtime);
    Message<SampleField> message(profile, ProfileField::kSample);
    message.add_packed_uint64(SampleField::kLocationId, ids.begin(), ids.end());
    message.add_packed_int64(SampleField::kValue, sample.values.begin(), sample.values.end());
    for (const auto& [key, value] : sample.labels) {
      Message<LabelField> label(message, SampleField::kLabel);
      label.add_int64(LabelField::kKey, string_id(key));
      if (const auto* text = std::get_if<std::string>(&value)) {
        label.add_int64(LabelField::kText, string_id(*text));
      } else {
        label.add_int64(LabelField::kNumber, std::get<std::int64_t>(value));
      }
    }
  }

  std::vector<std::uint64_t> location_ids(const Sample& sample, bool hide_runtime) {
    std::vector<std::uint64_t> ids;
    Location location;
    base::StackFrame last{};
    base::for_each_frame(sample.pcs, {.hide_runtime = hide_runtime}, [&](const base::StackFrame& frame) {
      if (!location.empty() && frame.depth != last.depth) {
        ids.push_back(location_id(location, last));
        location.clear();
      }
      location.push_back(frame.source);
      last = frame;
    });
    if (!location.empty()) ids.push_back(location_id(location, last));
    return ids;
  }

  std::uint64_t location_id(const Location& location, const base::StackFrame& at) {
    const auto [entry, added] = location_ids_.try_emplace(location, location_ids_.size() + 1);
    if (!added) return entry->second;
    Message<ProfileField> profile(locations_);
    Message<LocationField> message(profile, ProfileField::kLocation);
    message.add_uint64(LocationField::kId, entry->second);
    message.add_uint64(LocationField::kMappingId, mapping_id(at.symbol->mapping));
    message.add_uint64(LocationField::kAddress, at.pc);
    for (const base::SourceFrame* frame : location) {
      Message<LineField> line(message, LocationField::kLine);
      line.add_uint64(LineField::kFunctionId, function_id(*frame));
      line.add_int64(LineField::kLine, frame->line);
    }
    return entry->second;
  }

  // There is no system name: a template's instances share one entry, and pprof has nothing to demangle at length.
  std::uint64_t function_id(const base::SourceFrame& frame) {
    const std::int64_t name = string_id(frame.function);
    const std::int64_t file = string_id(frame.file);
    const auto [entry, added] = function_ids_.try_emplace({name, file, frame.start_line}, function_ids_.size() + 1);
    if (!added) return entry->second;
    Message<ProfileField> profile(functions_);
    Message<FunctionField> message(profile, ProfileField::kFunction);
    message.add_uint64(FunctionField::kId, entry->second);
    message.add_int64(FunctionField::kName, name);
    message.add_int64(FunctionField::kFilename, file);
    message.add_int64(FunctionField::kStartLine, frame.start_line);
    return entry->second;
  }

  std::uint64_t mapping_id(const base::Mapping* mapping) {
    if (mapping == nullptr) return 0;
    const auto [entry, added] = mapping_ids_.try_emplace(mapping, mapping_ids_.size() + 1);
    if (!added) return entry->second;
    Message<ProfileField> profile(mappings_);
    Message<MappingField> message(profile, ProfileField::kMapping);
    message.add_uint64(MappingField::kId, entry->second);
    message.add_uint64(MappingField::kStart, mapping->start);
    message.add_uint64(MappingField::kLimit, mapping->limit);
    message.add_uint64(MappingField::kFileOffset, mapping->file_offset);
    message.add_int64(MappingField::kFilename, string_id(mapping->path));
    message.add_int64(MappingField::kBuildId, string_id(mapping->build_id));
    for (const MappingField flag : {MappingField::kHasFunctions, MappingField::kHasFilenames,
                                    MappingField::kHasLineNumbers, MappingField::kHasInlineFrames}) {
      message.add_bool(flag, true);
    }
    return entry->second;
  }

  // Strict protobuf readers refuse a whole profile for one string that is not UTF-8.
  std::int64_t string_id(const std::string& text) {
    const auto [entry, added] = string_ids_.try_emplace(text, std::ssize(string_ids_));
    if (added) {
      Message<ProfileField>(strings_).add_string(ProfileField::kStringTable,
                                                 base::escaped(text, base::Escape::kInvalidUtf8));
    }
    return entry->second;
  }

  std::string body_, mappings_, locations_, functions_, strings_;
  std::unordered_map<std::string, std::int64_t> string_ids_;
  std::map<std::tuple<std::int64_t, std::int64_t, int>, std::uint64_t> function_ids_;
  std::map<const base::Mapping*, std::uint64_t> mapping_ids_;
  std::map<Location, std::uint64_t> location_ids_;
};

std::string gzip(std::string_view bytes) {
  constexpr int kGzipWrapper = 16;
  constexpr int kMemoryLevel = 8;  // zlib's default.
  if (bytes.size() > std::numeric_limits<std::int32_t>::max()) {
    throw std::length_error("weft: the profile exceeds protobuf's limit of 2 GiB");
  }
  z_stream stream{};
  if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + kGzipWrapper, kMemoryLevel, Z_DEFAULT_STRATEGY) !=
      Z_OK) {
    throw std::bad_alloc();
  }
  const std::unique_ptr<z_stream, decltype(&deflateEnd)> cleanup(&stream, &deflateEnd);
  std::string packed(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream.avail_in = static_cast<uInt>(bytes.size());
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  if (deflate(&stream, Z_FINISH) != Z_STREAM_END) throw std::runtime_error("weft: cannot compress the profile");
  packed.resize(stream.total_out);
  return packed;
}

}  // namespace

void write_pprof(const Profile& profile, std::ostream& out) {
  prepare_to_write(profile);
  write_or_throw(gzip(Encoder().encode(profile)), out);
}

}  // namespace weft::diag
