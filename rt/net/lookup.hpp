// Name lookup. getaddrinfo takes a thread and cannot be cancelled, so each call has a goroutine of its own that the
// caller may walk away from, and only so many run at once.
#pragma once

#include <functional>
#include <string>
#include <system_error>
#include <vector>

#include "rt/net/address.hpp"

namespace weft::rt {

inline constexpr std::size_t kMostLookups = 64;

struct Answer {
  std::vector<Address> addresses{};  // at least one, unless there is an error
  std::error_code error{};
  std::string reason{};
};

// Runs `lookup` in blocking(), once fewer than kMostLookups are running. Returns early if the context ends.
Answer run_lookup(const Context& context, std::function<Answer()> lookup);

// An empty host asks for the service's port alone.
Answer ask_resolver(const Context& context, const std::string& host, const std::string& service, int socket_type);

}  // namespace weft::rt
