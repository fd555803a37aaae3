#pragma once

#include <span>
#include <system_error>

#include "rt/net/socket.hpp"

namespace weft::rt {

// One or the other.
struct Dialled {
  Ptr<Socket> socket{};
  std::error_code error{};
};

// Connects to whichever address answers first. Each attempt starts when one before it has failed, or when the last has
// had 300 ms, so that an address that never answers neither stalls the rest nor is given up on. If all fail, the error
// is the first address's.
Dialled connect_to_any(const Context& context, int socket_type, std::span<const Address> addresses);

}  // namespace weft::rt
