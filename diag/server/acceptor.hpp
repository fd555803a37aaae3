// A listening socket, and a plain thread for each of its connections, so that none of them waits for a P.
#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <list>
#include <thread>
#include <utility>
#include <weft/rt/net_address.hpp>

namespace weft::diag {

inline constexpr std::size_t kMostConnections = 32;

class Acceptor {
 public:
  // Does not start the runtime. Throws std::system_error.
  Acceptor(const net::Address& address, std::function<void(int socket)> serve);
  // Shuts every socket down, and waits for the threads.
  ~Acceptor();
  Acceptor(const Acceptor&) = delete;
  Acceptor& operator=(const Acceptor&) = delete;

  [[nodiscard]] net::Address address() const;

 private:
  struct Socket {
    explicit Socket(int descriptor) : descriptor(descriptor) {}
    ~Socket();
    Socket(Socket&& other) noexcept : descriptor(std::exchange(other.descriptor, -1)) {}
    Socket& operator=(Socket&&) = delete;

    int descriptor;
  };

  struct Connection {
    explicit Connection(Socket socket) : socket(std::move(socket)) {}

    Socket socket;  // It outlives the thread, so that its number is not reused while it may yet be shut down.
    std::atomic<bool> is_over{false};
    std::jthread thread;
  };

  void run();
  void admit(Socket socket);
  void attend(Connection& connection);

  std::function<void(int)> serve_;
  Socket listener_;
  std::atomic<bool> is_stopping_{false};
  std::list<Connection> connections_;  // the accepting thread's
  std::jthread thread_;
};

}  // namespace weft::diag
