// Function names that fit on a line.
#pragma once

#include <string>
#include <string_view>

namespace weft::base {

inline constexpr std::string_view kLambda = "{lambda}";

// A linker's symbol as C++. Anything else comes back as it is.
std::string demangle(const char* symbol);

// Keeps only the qualified name of a demangled function: no return type, template arguments, parameters or anonymous
// namespaces. A lambda's body is "enclosing::function::{lambda}", whichever compiler named it.
std::string short_function_name(std::string_view name);

}  // namespace weft::base
