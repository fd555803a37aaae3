#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <weft/rt/net_address.hpp>

namespace weft::rt {

// An error number from the kernel or from an Operation, which was given `context`.
std::error_code error_code_of(int error, const Context* context = nullptr);

// Throws net::Error: "`doing`: the code's message", with advice where the message alone would puzzle.
[[noreturn]] void fail(std::string doing, std::error_code code, std::size_t transferred = 0);

// The user's text, safe to put in a message, and cut short if it is very long.
std::string quote(std::string_view text);

}  // namespace weft::rt
