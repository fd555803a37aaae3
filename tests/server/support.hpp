// A bare HTTP client for this process's own DebugServer, and causes to plant.
#pragma once

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <string>
#include <string_view>
#include <system_error>
#include <weft/weft.hpp>

#include "rt/net/address.hpp"
#include "tests/support/wait_until.hpp"

// Outside weft's namespace, so that stacks show it as the user's.
namespace planted {

[[gnu::noinline]] inline void forgotten_sender() { weft::Chan<int>().send(1); }

}  // namespace planted

namespace weft::test {

using planted::forgotten_sender;

struct Reply {
  int status = 0;
  std::string header;
  std::string body;
};

class Client {
 public:
  explicit Client(const DebugServer& server) : socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    const std::string text = server.address();
    const auto port = static_cast<std::uint16_t>(std::stoi(text.substr(text.rfind(':') + 1)));
    const net::Address address = *rt::parse_ip("127.0.0.1", port);
    if (connect(socket_, rt::sockaddr_of(address), rt::size_of(address)) != 0) {
      throw std::system_error(errno, std::generic_category(), "connect");
    }
  }
  ~Client() { close(socket_); }
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;

  const Client& send(std::string_view bytes) const {
    ::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    return *this;
  }
  const Client& ask(const std::string& target, const std::string& host = "localhost") const {
    return send("GET " + target + " HTTP/1.1\r\nHost: " + host + "\r\n\r\n");
  }

  Reply reply() const {
    std::string bytes;
    std::array<char, 4096> piece{};
    for (ssize_t size = 0; (size = recv(socket_, piece.data(), piece.size(), 0)) > 0;) bytes.append(piece.data(), size);
    const std::size_t end = bytes.find("\r\n\r\n");
    if (end == std::string::npos) return {};
    return {std::stoi(bytes.substr(9, 3)), bytes.substr(0, end), bytes.substr(end + 4)};
  }

 private:
  int socket_;
};

inline Reply get(const DebugServer& server, const std::string& target) { return Client(server).ask(target).reply(); }

// Text that is markup in HTML, JSON and Prometheus alike.
inline constexpr std::string_view kMarkup = "</script><img id=planted>\"\\\n%JSON%";

// Returns once that many more goroutines are proven leaks.
inline void plant_leaks(std::size_t count) {
  const std::size_t before = find_leaks().leaked;
  run([count] {
    with_labels({{"user", kMarkup}}, [count] {
      for (std::size_t i = 0; i < count; ++i) go([] { forgotten_sender(); });
    });
  });
  wait_until([&] { return find_leaks().leaked >= before + count; });
}

}  // namespace weft::test
