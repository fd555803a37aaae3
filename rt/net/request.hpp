// What the user asked to dial, listen on or look up, from its text to the addresses that it means.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "rt/net/address.hpp"

namespace weft::rt {

struct Network {
  std::string_view name;
  int family;  // AF_UNSPEC for IPv4 and IPv6 alike
  int type;
};

// Every failure is thrown as net::Error, with the request in its message.
class Request {
 public:
  // The text must outlive this.
  Request(std::string_view verb, std::string_view network, std::string_view address, Context context = {});

  [[nodiscard]] const Network& network() const { return network_; }

  // Each returns at least one, best first. An empty host is this machine to the first, and the wildcard to the second.
  [[nodiscard]] std::vector<Address> remote_addresses() const;
  [[nodiscard]] std::vector<Address> local_addresses() const;
  // For an address that is a host alone.
  [[nodiscard]] std::vector<Address> host_addresses() const;

  [[noreturn]] void fail(std::error_code code, std::string_view reason = {}) const;
  [[noreturn]] void refuse(std::string_view reason) const;

 private:
  struct HostAndPort {
    std::string_view host;
    std::uint16_t port;
  };

  [[nodiscard]] Address path() const;
  [[nodiscard]] HostAndPort split() const;
  [[nodiscard]] std::uint16_t parse_port(std::string_view text) const;
  [[nodiscard]] std::vector<Address> find(HostAndPort place) const;
  [[nodiscard]] std::vector<Address> look_up(const std::string& host, const std::string& service) const;
  [[nodiscard]] std::vector<Address> of_family(std::vector<Address> addresses) const;

  std::string_view verb_;
  std::string_view address_;
  Network network_{};
  Context context_;
};

}  // namespace weft::rt
