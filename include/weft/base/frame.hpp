#pragma once

#include <string>

namespace weft {

// A place in the source. Without debug information, `file` is empty and `line` is 0.
struct Frame {
  std::string function;  // Qualified, without template arguments or parameters: "app::serve::{lambda:42}".
  std::string file;
  int line = 0;

  bool operator==(const Frame&) const = default;
};

}  // namespace weft
