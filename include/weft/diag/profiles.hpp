// Writing profiles and leak reports. Both functions throw std::ios_base::failure if the stream fails.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <string_view>
#include <weft/leakcheck/leaks.hpp>

namespace weft {
namespace detail {
void write_profile(std::string_view name, std::ostream& out, int debug);
}

// Writes the profile that Go calls `name`: as gzipped, symbolised protobuf for pprof if `debug` is 0, and otherwise as
// Go's text for that level. Throws std::invalid_argument, listing the names, if there is no such profile.
[[gnu::always_inline]] inline void write_profile(std::string_view name, std::ostream& out, int debug = 0) {
  detail::scrub_stack();
  detail::write_profile(name, out, debug);
}

enum class LeakFormat : std::uint8_t {
  kText,
  kColourText,
  kJson,
  kPprof,     // the proven leaks, by count and by retained bytes
  kGraphviz,  // who waits for whom
};

void write_leaks(const LeakReport& report, std::ostream& out, LeakFormat format);

}  // namespace weft
