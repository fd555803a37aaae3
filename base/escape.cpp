#include "base/escape.hpp"

#include <fmt/format.h>

#include <array>
#include <boost/locale/utf.hpp>

namespace weft::base {
namespace {

namespace utf = boost::locale::utf;

bool is_control(utf::code_point code) { return code < 0x20 || (code >= 0x7f && code < 0xa0); }

}  // namespace

void write_escaped(TextSink sink, std::string_view text, Escape level) {
  const char* const end = text.data() + text.size();
  const char* unwritten = text.data();
  for (const char* next = unwritten; next != end;) {
    const char* const start = next;
    const utf::code_point code = utf::utf_traits<char>::decode(next, end);
    const bool quote = level >= Escape::kQuotes && (code == '"' || code == '\\');
    if (!quote && utf::is_valid_codepoint(code) && !(level >= Escape::kControls && is_control(code))) continue;

    sink({unwritten, start});
    std::array<char, 4> buffer{};
    sink({buffer.data(), quote ? fmt::format_to(buffer.data(), "\\{}", *start)
                               : fmt::format_to(buffer.data(), "\\x{:02x}", static_cast<unsigned char>(*start))});
    unwritten = next = start + 1;
  }
  sink({unwritten, end});
}

std::string escaped(std::string_view text, Escape level) {
  std::string result;
  write_escaped([&](std::string_view piece) { result += piece; }, text, level);
  return result;
}

}  // namespace weft::base
