// net::Address as the kernel sees it.
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cstring>
#include <optional>
#include <string_view>
#include <weft/rt/net_address.hpp>

namespace weft::detail {

struct AddressAccess {
  static auto& bytes(auto& address) { return address.bytes_; }
  static auto& size(auto& address) { return address.size_; }
};

}  // namespace weft::detail

namespace weft::rt {

using net::Address;

inline const sockaddr* sockaddr_of(const Address& address) {
  return reinterpret_cast<const sockaddr*>(detail::AddressAccess::bytes(address).data());
}
inline socklen_t size_of(const Address& address) { return detail::AddressAccess::size(address); }

// A copy, as one of the sockaddr types.
template <class Raw>
Raw view_as(const Address& address) {
  Raw raw;
  static_assert(sizeof raw < sizeof address);
  std::memcpy(&raw, sockaddr_of(address), sizeof raw);
  return raw;
}
inline int family_of(const Address& address) { return view_as<sockaddr>(address).sa_family; }

// An IPv4 address that is mapped into IPv6 becomes a plain one, so that each address has one form.
Address make_address(const void* raw, socklen_t size);
// The reverse, for an IPv6 socket. Other addresses stay as they are.
Address mapped_to_ipv6(const Address& address);

// Room for an address that the kernel fills in.
struct AddressBuffer {
  [[nodiscard]] Address address() const { return make_address(&raw, size); }

  sockaddr_storage raw;
  socklen_t size = sizeof raw;
};
// Each is empty if the socket has none.
Address local_address_of(int socket);
Address peer_address_of(int socket);

// Only the standard forms: not "127.1" or "0x7f000001". An IPv6 address may end in "%zone".
std::optional<Address> parse_ip(std::string_view text, std::uint16_t port);
// A leading '@' means the abstract namespace. Empty if the path is too long.
std::optional<Address> unix_address(std::string_view path);

// Whether it is 0.0.0.0 or ::.
bool is_wildcard(const Address& address);
// Whether it is a Unix socket's, and in the file system.
bool is_file(const Address& address);

}  // namespace weft::rt
