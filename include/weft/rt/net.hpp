// Sockets and other descriptors, whose calls block the goroutine and not its thread. docs/net.md has the details.
//
// A network is "tcp", "tcp4", "tcp6", "udp", "udp4", "udp6", "unix", "unixgram" or "unixpacket"; "tcp" if not given.
// Failures are thrown as net::Error, which is a std::system_error.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <weft/base/function_ref.hpp>
#include <weft/gc/ptr.hpp>
#include <weft/rt/context.hpp>
#include <weft/rt/net_address.hpp>
#include <weft/rt/time.hpp>

namespace weft::rt {
class Socket;
}

namespace weft::detail {

// keep_frame(), for a call that has a result.
template <class T>
[[gnu::always_inline]] inline T after_frame(T result) {
  keep_frame();
  return result;
}

}  // namespace weft::detail

namespace weft::net {

inline constexpr Time kNoDeadline{};

struct Datagram {
  std::size_t size = 0;  // of what is in the buffer
  Address from;
  bool truncated = false;  // The rest did not fit, and is gone.
};

// What Conn, PacketConn and Listener share. Each is a copyable handle that may be stored wherever a Ptr may, and used
// by any number of goroutines and threads at once. The collector closes a descriptor that nobody holds.
class Handle {
 public:
  // False if it was default-constructed or moved from.
  explicit operator bool() const noexcept { return static_cast<bool>(socket_); }
  bool operator==(const Handle&) const = default;

  // Operations under way, and later ones, fail with Errc::kClosed. Closing again does nothing.
  void close() const;

  // From `deadline` on, operations fail with std::errc::timed_out, those under way too, until it is moved.
  void set_deadline(Time deadline) const;
  void set_read_deadline(Time deadline) const;
  void set_write_deadline(Time deadline) const;

  [[nodiscard]] std::string local_address() const;

  // Calls `use` with the descriptor, which stays open meanwhile: for setsockopt and the like.
  void control(FunctionRef<void(int)> use) const;

 protected:
  Handle() = default;
  explicit Handle(Ptr<rt::Socket> socket) noexcept : socket_(std::move(socket)) {}

  [[nodiscard]] rt::Socket& socket() const;

 private:
  Ptr<rt::Socket> socket_;
};

// A connection, a pipe, a file: anything to read and write.
class Conn : public Handle {
 public:
  using InertType = Conn;

  Conn() = default;
  explicit Conn(Ptr<rt::Socket> socket) noexcept : Handle(std::move(socket)) {}

  // Takes over any open descriptor. If this throws, the descriptor is still the caller's.
  static Conn adopt(int descriptor);

  // Waits for at least one byte, or one datagram. Returns 0 at the end of the stream.
  [[gnu::always_inline]] std::size_t read(std::span<char> buffer) const {
    return detail::after_frame(read_some(nullptr, buffer));
  }
  [[gnu::always_inline]] std::size_t read(const Context& context, std::span<char> buffer) const {
    return detail::after_frame(read_some(&context, buffer));
  }

  // Writes all of `data`, with no other writer's bytes in between.
  [[gnu::always_inline]] void write(std::span<const char> data) const {
    write_all(nullptr, data);
    detail::keep_frame();
  }
  [[gnu::always_inline]] void write(const Context& context, std::span<const char> data) const {
    write_all(&context, data);
    detail::keep_frame();
  }

  // Half-close. After close_write() the peer reads to the end of the stream, and can still answer.
  void close_write() const;
  void close_read() const;

  [[nodiscard]] std::string remote_address() const;

 private:
  std::size_t read_some(const Context* context, std::span<char> buffer) const;
  void write_all(const Context* context, std::span<const char> data) const;
};

// A datagram socket that talks to any address.
class PacketConn : public Handle {
 public:
  using InertType = PacketConn;

  PacketConn() = default;
  explicit PacketConn(Ptr<rt::Socket> socket) noexcept : Handle(std::move(socket)) {}

  static PacketConn adopt(int descriptor);

  [[gnu::always_inline]] Datagram read_from(std::span<char> buffer) const {
    return detail::after_frame(receive(nullptr, buffer));
  }
  [[gnu::always_inline]] Datagram read_from(const Context& context, std::span<char> buffer) const {
    return detail::after_frame(receive(&context, buffer));
  }

  [[gnu::always_inline]] void write_to(std::span<const char> data, const Address& to) const {
    send(nullptr, data, to);
    detail::keep_frame();
  }
  [[gnu::always_inline]] void write_to(const Context& context, std::span<const char> data, const Address& to) const {
    send(&context, data, to);
    detail::keep_frame();
  }

  [[nodiscard]] std::string address() const;

 private:
  Datagram receive(const Context* context, std::span<char> buffer) const;
  void send(const Context* context, std::span<const char> data, const Address& to) const;
};

class Listener : public Handle {
 public:
  using InertType = Listener;

  Listener() = default;
  explicit Listener(Ptr<rt::Socket> socket) noexcept : Handle(std::move(socket)) {}

  // Takes over a socket that is listening already, such as one from systemd.
  static Listener adopt(int descriptor);

  [[gnu::always_inline]] Conn accept() const { return detail::after_frame(take(nullptr)); }
  [[gnu::always_inline]] Conn accept(const Context& context) const { return detail::after_frame(take(&context)); }

  // With the port that the kernel chose, if 0 was asked for.
  [[nodiscard]] std::string address() const;

 private:
  Conn take(const Context* context) const;
};

// "127.0.0.1:0" is loopback, on a free port. ":8080" is every address of the machine, IPv4 and IPv6.
Listener listen(std::string_view network, std::string_view address);
inline Listener listen(std::string_view address) { return listen("tcp", address); }

PacketConn listen_packet(std::string_view network, std::string_view address);

// Tries each of the host's addresses. The context bounds the lookup and the connecting, but not the Conn.
Conn dial(const Context& context, std::string_view network, std::string_view address);
[[gnu::always_inline]] inline Conn dial(std::string_view network, std::string_view address) {
  return dial(Context(), network, address);
}
[[gnu::always_inline]] inline Conn dial(const Context& context, std::string_view address) {
  return detail::after_frame(dial(context, "tcp", address));
}
[[gnu::always_inline]] inline Conn dial(std::string_view address) { return dial("tcp", address); }

}  // namespace weft::net
