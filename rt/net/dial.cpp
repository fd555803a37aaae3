#include "rt/net/dial.hpp"

#include <utility>
#include <weft/rt/go.hpp>
#include <weft/rt/net.hpp>
#include <weft/rt/select.hpp>

#include "base/cpu/raw_call.hpp"
#include "rt/net/error.hpp"
#include "rt/net/request.hpp"

namespace weft::rt {
namespace {

constexpr Duration kHeadStart = std::chrono::milliseconds(300);

// Asking again tells how the first request is getting on.
long try_connect(int number, const Address& address) {
  const long result = base::raw_call(SYS_connect, number, sockaddr_of(address), size_of(address));
  if (result == -EINPROGRESS || result == -EALREADY) return -EINPROGRESS;
  return result == -EISCONN ? 0 : result;
}

long finish_connecting(Socket& socket, const Context& context) {
  return Operation(socket.descriptor, Descriptor::kWrite, &context).run([&](int number) -> long {
    const long result = try_connect(number, socket.name);
    if (result == -EINPROGRESS) return -EAGAIN;
    // With nobody listening on a local port, the kernel may pick that very port to dial from, and TCP answers itself.
    return result == 0 && local_address_of(number) == peer_address_of(number) ? -ECONNREFUSED : result;
  });
}

Dialled connect_to(const Context& context, int socket_type, const Address& address) {
  if (context.err()) return {.error = context.err()};
  OwnedNumber number(make_socket(family_of(address), socket_type));
  if (number.get() < 0) return {.error = error_code_of(errno)};
  // Before it is registered, since a socket that has not begun to connect reports a hang-up.
  long result = try_connect(number.get(), address);
  if (result != 0 && result != -EINPROGRESS) return {.error = error_code_of(static_cast<int>(-result))};
  Ptr<Socket> socket = Socket::create(Socket::kind_of_own(family_of(address), socket_type), address);
  if (const int error = socket->open(number)) return {.error = error_code_of(error)};
  if (result != 0) result = finish_connecting(*socket, context);
  if (result == 0) return {.socket = std::move(socket)};
  socket->close();
  return {.error = error_code_of(static_cast<int>(-result), &context)};
}

}  // namespace

Dialled connect_to_any(const Context& context, int socket_type, std::span<const Address> addresses) {
  if (addresses.size() == 1) return connect_to(context, socket_type, addresses.front());
  using Finish = std::pair<std::size_t, Dialled>;
  const Chan<Finish> finishes(addresses.size());
  const std::pair<Context, Cancel> race = with_cancel(context);
  Dialled best;
  const auto judge = [&](const std::optional<Finish>& finish) {
    if (!finish) return;
    const Dialled& dialled = finish->second;
    if (!best.socket && (dialled.socket || finish->first == 0)) {
      best = dialled;
    } else if (dialled.socket) {
      dialled.socket->close();
    }
  };

  std::size_t running = 0;
  for (std::size_t index = 0; index < addresses.size() && !best.socket; ++index) {
    go([=, context = race.first, address = addresses[index]] {
      finishes.send({index, connect_to(context, socket_type, address)});
    });
    if (select(on_recv(finishes, judge), on_recv(after(kHeadStart))) != 0) ++running;
  }
  for (; running != 0; --running) {
    if (best.socket) race.second();
    judge(finishes.recv());
  }
  race.second();
  if (!best.socket && context.err()) best.error = context.err();
  return best;
}

}  // namespace weft::rt

weft::net::Conn weft::net::dial(const Context& context, std::string_view network, std::string_view address) {
  const rt::Request request("dial", network, address, context);
  rt::Dialled dialled = rt::connect_to_any(context, request.network().type, request.remote_addresses());
  if (dialled.socket) return Conn(std::move(dialled.socket));
  const bool is_full =
      request.network().family == AF_UNIX && dialled.error == std::errc::resource_unavailable_try_again;
  request.fail(dialled.error, is_full ? "the listener's queue is full" : "");
}
