// The network's addresses and errors.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <system_error>
#include <type_traits>
#include <vector>
#include <weft/rt/context.hpp>

namespace weft::detail {
struct AddressAccess;
}

namespace weft::net {

// The failures that have no error number of the kernel's.
enum class Errc {
  kClosed = 1,    // close() was called, before or during the operation
  kNoSuchHost,    // the name, or the port's name, is unknown
  kLookupFailed,  // the resolver could not say
};
std::error_code make_error_code(Errc error) noexcept;

// All that weft::net throws, apart from Panic for a handle that is empty. what() names the operation and the address.
class Error : public std::system_error {
 public:
  Error(std::error_code code, const std::string& what, std::size_t transferred = 0)
      : system_error(code, what), transferred_(transferred) {}

  // The bytes that were written, or read, all the same.
  [[nodiscard]] std::size_t transferred() const noexcept { return transferred_; }

 private:
  std::size_t transferred_;
};

// An IP address with a port, or a Unix socket's path. A plain value.
class Address {
 public:
  // "127.0.0.1:80", "[::1]:80", "/run/app.sock" or "@abstract". Empty for a Unix socket that has no name.
  [[nodiscard]] std::string to_string() const;
  [[nodiscard]] std::string host() const;  // without brackets or port
  [[nodiscard]] std::uint16_t port() const noexcept;

  bool operator==(const Address&) const = default;

 private:
  friend detail::AddressAccess;

  alignas(8) std::array<char, 116> bytes_{};  // a sockaddr, and then zeros
  std::uint32_t size_ = 0;
};

// The addresses that dial() would try, in order. There is at least one.
std::vector<Address> resolve(const Context& context, std::string_view network, std::string_view address);
inline std::vector<Address> resolve(std::string_view network, std::string_view address) {
  return resolve(Context(), network, address);
}

// A host's IP addresses, as text. There is at least one.
std::vector<std::string> lookup_host(const Context& context, std::string_view host);
inline std::vector<std::string> lookup_host(std::string_view host) { return lookup_host(Context(), host); }

}  // namespace weft::net

template <>
struct std::is_error_code_enum<weft::net::Errc> : std::true_type {};
