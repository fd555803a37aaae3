// Keeps users' text from being read as part of the format around it.
#pragma once

#include <string>
#include <string_view>

#include <weft/base/function_ref.hpp>

namespace weft::base {

// Receives text piece by piece.
using TextSink = FunctionRef<void(std::string_view)>;

// Each level escapes all that those before it do. A byte becomes \xNN.
enum class Escape {
  kInvalidUtf8,
  kControls,  // So the text stays on its line and cannot steer a terminal.
  kQuotes,    // And backslashes, each with a backslash: the inside of a Go string literal.
};

// Does not allocate.
void write_escaped(TextSink sink, std::string_view text, Escape level);

std::string escaped(std::string_view text, Escape level);

}  // namespace weft::base
