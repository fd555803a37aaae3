#include "base/frame_origin.hpp"

#include <algorithm>
#include <initializer_list>

namespace weft::base {
namespace {

using Prefixes = std::initializer_list<std::string_view>;

// Where weft was built. Empty if the compiler was given relative paths.
constexpr std::string_view kThisFile = __FILE__;
constexpr std::string_view kSourceRoot = kThisFile.substr(0, kThisFile.rfind("base/"));

bool starts_with_any(std::string_view text, Prefixes prefixes) {
  return std::ranges::any_of(prefixes, [text](std::string_view prefix) { return text.starts_with(prefix); });
}

bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

std::string_view file_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

// Whether `text` starts with the name of one of weft's layers and then `separator`.
bool starts_with_layer(std::string_view text, std::string_view separator) {
  return std::ranges::any_of(Prefixes{"base", "gc", "rt", "leakcheck", "diag", "capi"}, [&](std::string_view layer) {
    return text.starts_with(layer) && text.substr(layer.size()).starts_with(separator);
  });
}

// Names decide where files cannot: minimal debug information leaves inlined functions unqualified, and none leaves
// no files.
bool is_wefts(const Frame& frame) {
  const std::string_view file = frame.file;
  if (contains(file, "include/weft/")) return true;
  if (kSourceRoot.starts_with('/') && file.starts_with(kSourceRoot)) {
    return starts_with_layer(file.substr(kSourceRoot.size()), "/");
  }
  return starts_with_any(frame.function, {"weft::", "weft_"});
}

bool is_api(const Frame& frame) {
  constexpr std::string_view kNamespace = "weft::";
  const std::string_view name = frame.function;
  if (contains(name, "{lambda")) return false;
  if (name.starts_with("weft_")) {  // The C interface, unless it is the assembly of base/cpu/.
    return !name.ends_with("_context") && name != "weft_context_entry";
  }
  return name.starts_with(kNamespace) && !contains(name, "::detail::") &&
         !starts_with_layer(name.substr(kNamespace.size()), "::");
}

}  // namespace

bool is_system_library(std::string_view path) {
  return starts_with_any(file_name(path), {"libc.so", "libm.so", "libpthread.so", "libstdc++.so", "libc++.so",
                                           "libc++abi.so", "libgcc_s.so", "ld-linux", "linux-vdso"});
}

Origin origin_of(const Frame& frame, std::string_view object_path) {
  if (is_system_library(object_path)) return Origin::kSystem;
  if (is_wefts(frame)) return is_api(frame) ? Origin::kWeftApi : Origin::kWeftInternal;
  if (starts_with_any(frame.function, {"std::", "__", "_Unwind_"}) || frame.function == "_start" ||
      contains(frame.file, "/include/c++/")) {
    return Origin::kSystem;
  }
  return file_name(object_path).starts_with("libweft.so") ? Origin::kWeftInternal : Origin::kUser;
}

}  // namespace weft::base
