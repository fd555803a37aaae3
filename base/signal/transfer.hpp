#pragma once

#include <cstddef>
#include <optional>

#include "base/signal/system_call.hpp"

namespace weft::base {

// A signal ends a long blocking transfer with the count so far. Given a call that has moved `done` bytes, this is the
// call that moves its next piece, whose size is piece_size. Nothing if it is complete, or may be short without a
// signal.
std::optional<SystemCall> next_piece(const SystemCall& call, std::size_t done);

std::size_t piece_size(const SystemCall& piece);

}  // namespace weft::base
