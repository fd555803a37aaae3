// Sockets.
#include <array>
#include <span>
#include <weft/weft.hpp>

#include "bench/harness/harness.hpp"

namespace bench {
namespace {

constexpr int kConnections = 100;
using Message = std::array<char, 64>;

void echo_back(const weft::net::Conn& conn) {
  Message buffer;
  while (const std::size_t got = conn.read(buffer)) conn.write(std::span(buffer).first(got));
  conn.close();
}

void call(const weft::net::Conn& conn, Int times) {
  Message buffer{};
  for (Int i = 0; i < times; ++i) {
    conn.write(buffer);
    for (std::span<char> rest = buffer; !rest.empty();) {
      const std::size_t got = conn.read(rest);
      check(got > 0, "the echo came back");
      rest = rest.subspan(got);
    }
  }
  conn.close();
}

// Makes n round trips of 64 bytes over 100 loopback connections, both ends in this process.
void echo(Int n) {
  const weft::net::Listener listener = weft::net::listen("127.0.0.1:0");
  weft::go([listener] {
    for (;;) weft::go([conn = listener.accept()] { echo_back(conn); });
  });
  per_op(n, [&] {
    weft::WaitGroup group;
    for (int g = 0; g < kConnections; ++g) {
      group.go([&] { call(weft::net::dial(listener.address()), n / kConnections); });
    }
    group.wait();
  });
}

const Workload kEcho("echo", 200'000, echo);

}  // namespace
}  // namespace bench
