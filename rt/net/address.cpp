#include "rt/net/address.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <net/if.h>

#include <algorithm>
#include <charconv>

#include "base/text.hpp"

namespace weft::rt {
namespace {

constexpr socklen_t kPathOffset = offsetof(sockaddr_un, sun_path);
constexpr std::size_t kMappedPrefix = 12;

// An interface's name or number. 0 if it is neither.
std::uint32_t parse_zone(std::string_view zone) {
  std::uint32_t index = 0;
  const bool is_number = std::from_chars(zone.begin(), zone.end(), index).ptr == zone.end();
  return is_number ? index : if_nametoindex(std::string(zone).c_str());
}

std::string zone_suffix(std::uint32_t index) {
  if (index == 0) return "";
  std::array<char, IF_NAMESIZE> name{};
  return if_indextoname(index, name.data()) != nullptr ? fmt::format("%{}", name.data()) : fmt::format("%{}", index);
}

std::string ip_text(int family, const void* ip) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  return inet_ntop(family, ip, text.data(), text.size());
}

Address ask_for_address(int socket, int (*ask)(int, sockaddr*, socklen_t*)) {
  AddressBuffer buffer;
  return ask(socket, reinterpret_cast<sockaddr*>(&buffer.raw), &buffer.size) == 0 ? buffer.address() : Address();
}

Address copy_address(const void* raw, socklen_t size) {
  Address address;
  auto& bytes = detail::AddressAccess::bytes(address);
  detail::AddressAccess::size(address) = std::min<socklen_t>(size, bytes.size() - 1);  // A path ends in a zero.
  std::memcpy(bytes.data(), raw, size_of(address));
  return address;
}

}  // namespace

Address make_address(const void* raw, socklen_t size) {
  const Address address = copy_address(raw, size);
  const auto six = view_as<sockaddr_in6>(address);
  if (six.sin6_family != AF_INET6 || !IN6_IS_ADDR_V4MAPPED(&six.sin6_addr)) return address;
  sockaddr_in four{AF_INET, six.sin6_port, {}, {}};
  std::memcpy(&four.sin_addr, &six.sin6_addr.s6_addr[kMappedPrefix], sizeof four.sin_addr);
  return copy_address(&four, sizeof four);
}

Address mapped_to_ipv6(const Address& address) {
  if (family_of(address) != AF_INET) return address;
  const auto four = view_as<sockaddr_in>(address);
  sockaddr_in6 six{AF_INET6, four.sin_port, 0, {}, 0};
  std::memset(&six.sin6_addr.s6_addr[kMappedPrefix - 2], 0xff, 2);
  std::memcpy(&six.sin6_addr.s6_addr[kMappedPrefix], &four.sin_addr, sizeof four.sin_addr);
  return copy_address(&six, sizeof six);
}

Address local_address_of(int socket) { return ask_for_address(socket, getsockname); }

Address peer_address_of(int socket) { return ask_for_address(socket, getpeername); }

std::optional<Address> parse_ip(std::string_view text, std::uint16_t port) {
  if (text.find('\0') != std::string_view::npos) return std::nullopt;
  const bool has_zone = text.find('%') != std::string_view::npos;
  const std::string ip(base::cut(text, '%'));
  sockaddr_in four{AF_INET, htons(port), {}, {}};
  if (!has_zone && inet_pton(AF_INET, ip.c_str(), &four.sin_addr) == 1) return make_address(&four, sizeof four);
  sockaddr_in6 six{AF_INET6, htons(port), 0, {}, 0};
  if (inet_pton(AF_INET6, ip.c_str(), &six.sin6_addr) != 1) return std::nullopt;
  if (has_zone) six.sin6_scope_id = parse_zone(text);
  if (has_zone && six.sin6_scope_id == 0) return std::nullopt;
  return make_address(&six, sizeof six);
}

std::optional<Address> unix_address(std::string_view path) {
  sockaddr_un raw{AF_UNIX, {}};
  const bool is_abstract = path.starts_with('@');
  const std::size_t size = path.size() + (is_abstract ? 0 : 1);
  if (size > sizeof raw.sun_path) return std::nullopt;
  path.copy(raw.sun_path, path.size());
  if (is_abstract) raw.sun_path[0] = '\0';
  return make_address(&raw, kPathOffset + static_cast<socklen_t>(size));
}

bool is_wildcard(const Address& address) {
  if (family_of(address) == AF_INET) return view_as<sockaddr_in>(address).sin_addr.s_addr == INADDR_ANY;
  const auto six = view_as<sockaddr_in6>(address);
  return six.sin6_family == AF_INET6 && IN6_IS_ADDR_UNSPECIFIED(&six.sin6_addr);
}

bool is_file(const Address& address) {
  return family_of(address) == AF_UNIX && view_as<sockaddr_un>(address).sun_path[0] != '\0';
}

}  // namespace weft::rt

namespace weft::net {

using namespace rt;

std::string Address::host() const {
  switch (family_of(*this)) {
    case AF_INET: {
      const auto four = view_as<sockaddr_in>(*this);
      return ip_text(AF_INET, &four.sin_addr);
    }
    case AF_INET6: {
      const auto six = view_as<sockaddr_in6>(*this);
      return ip_text(AF_INET6, &six.sin6_addr) + zone_suffix(six.sin6_scope_id);
    }
    case AF_UNIX:
      if (is_file(*this)) return &bytes_[kPathOffset];
      return size_ > kPathOffset ? '@' + std::string(&bytes_[kPathOffset + 1], size_ - kPathOffset - 1) : "";
    default: return "";
  }
}

std::uint16_t Address::port() const noexcept {
  const auto four = view_as<sockaddr_in>(*this);  // IPv6 has its port in the same place.
  return four.sin_family == AF_INET || four.sin_family == AF_INET6 ? ntohs(four.sin_port) : 0;
}

std::string Address::to_string() const {
  switch (family_of(*this)) {
    case AF_INET: return fmt::format("{}:{}", host(), port());
    case AF_INET6: return fmt::format("[{}]:{}", host(), port());
    default: return host();
  }
}

}  // namespace weft::net
