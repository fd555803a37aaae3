#include "diag/server/acceptor.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include <new>
#include <system_error>

#include "base/helper_thread.hpp"
#include "base/os.hpp"
#include "diag/server/http.hpp"
#include "rt/net/address.hpp"

namespace weft::diag {
namespace {

constexpr int kTidyMilliseconds = 100;

}  // namespace

Acceptor::Socket::~Socket() {
  if (descriptor >= 0) close(descriptor);
}

Acceptor::Acceptor(const net::Address& address, std::function<void(int)> serve)
    : serve_(std::move(serve)),
      listener_(socket(rt::family_of(address), SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)) {
  const int listener = listener_.descriptor;
  const int on = 1;
  if (listener < 0 || setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      bind(listener, rt::sockaddr_of(address), rt::size_of(address)) != 0 || listen(listener, SOMAXCONN) != 0) {
    const int error = errno;
    throw std::system_error(error, std::generic_category(),
                            fmt::format("weft::DebugServer: cannot listen on {}", address.to_string()));
  }
  thread_ = base::start_helper_thread("weft-debug", [this] { run(); });
}

Acceptor::~Acceptor() {
  is_stopping_ = true;
  shutdown(listener_.descriptor, SHUT_RDWR);  // which ends its poll()
  thread_.join();
  for (const Connection& connection : connections_) shutdown(connection.socket.descriptor, SHUT_RDWR);
}

net::Address Acceptor::address() const { return rt::local_address_of(listener_.descriptor); }

void Acceptor::run() {
  while (!is_stopping_) {
    pollfd watched{listener_.descriptor, POLLIN, 0};
    const bool has_caller = poll(&watched, 1, connections_.empty() ? -1 : kTidyMilliseconds) > 0;
    connections_.remove_if([](const Connection& connection) { return connection.is_over.load(); });
    if (!has_caller) continue;
    const int descriptor = accept4(listener_.descriptor, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
    // If descriptors have run out, the caller stays queued and poll() would return at once.
    descriptor >= 0 ? admit(Socket(descriptor)) : base::sleep_for(10 * base::kMillisecond);
  }
}

void Acceptor::admit(Socket socket) try {
  const int descriptor = socket.descriptor;
  if (connections_.size() == kMostConnections) {
    return turn_away(descriptor,
                     {503, fmt::format("the debug server takes {} connections at a time", kMostConnections)});
  }
  std::list<Connection> newcomer;
  Connection& connection = newcomer.emplace_back(std::move(socket));
  try {
    connection.thread = base::start_helper_thread("weft-debug", [this, &connection] { attend(connection); });
    connections_.splice(connections_.end(), newcomer);
  } catch (const std::system_error& error) {
    turn_away(descriptor, {503, error.what()});
  }
} catch (const std::bad_alloc&) {  // The caller has been hung up on, since a refusal would take memory too.
}

void Acceptor::attend(Connection& connection) {
  try {
    serve_(connection.socket.descriptor);
  } catch (const std::bad_alloc&) {
    shutdown(connection.socket.descriptor, SHUT_RDWR);
  }
  connection.is_over = true;
}

}  // namespace weft::diag
