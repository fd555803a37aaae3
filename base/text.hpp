// Taking text apart without allocating, so that the monitor thread can do it too.
#pragma once

#include <algorithm>
#include <string_view>

namespace weft::base {

constexpr std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpaces = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
  return text.substr(0, text.find_last_not_of(kSpaces) + 1);
}

// Returns what precedes the first `separator` (everything, if there is none) and leaves in `text` what follows it.
constexpr std::string_view cut(std::string_view& text, char separator) {
  const std::string_view head = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(head.size() + 1, text.size()));
  return head;
}

}  // namespace weft::base
