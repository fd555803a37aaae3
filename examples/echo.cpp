// An echo server, with a goroutine for each connection.
//
//   echo                  serves three clients of its own on a free loopback port, and ends
//   echo 127.0.0.1:7000   serves until it is interrupted; try `nc 127.0.0.1 7000`
#include <array>
#include <cstdio>
#include <string>
#include <weft/weft.hpp>

using namespace std::chrono_literals;

namespace {

void echo(const weft::net::Conn& conn) {
  std::array<char, 1024> buffer;
  try {
    for (;;) {
      conn.set_deadline(weft::now() + 60s);
      const std::size_t size = conn.read(buffer);
      if (size == 0) break;
      conn.write(std::span(buffer).first(size));
    }
  } catch (const std::system_error& error) {
    std::fprintf(stderr, "%s\n", error.what());
  }
  conn.close();
}

void serve(const weft::net::Listener& listener) {
  for (;;) {
    try {
      weft::go([conn = listener.accept()] { echo(conn); });
    } catch (const std::system_error& error) {
      if (error.code() == weft::net::Errc::kClosed) return;
      std::fprintf(stderr, "%s\n", error.what());
      weft::sleep(100ms);  // Most likely it is out of descriptors, until some client leaves.
    }
  }
}

void call(const std::string& address, const std::string& message) {
  const weft::net::Conn conn = weft::net::dial(address);
  conn.write(message);
  conn.close_write();
  std::string answer;
  std::array<char, 64> buffer;
  while (const std::size_t size = conn.read(buffer)) answer.append(buffer.data(), size);
  conn.close();
  std::printf("%s\n", answer.c_str());
}

}  // namespace

int main(int argc, char** argv) try {
  const weft::net::Listener listener = weft::net::listen(argc > 1 ? argv[1] : "127.0.0.1:0");
  std::printf("listening on %s\n", listener.address().c_str());
  std::fflush(stdout);
  weft::WaitGroup server;
  server.go([&] { serve(listener); });
  if (argc == 1) {
    weft::WaitGroup clients;
    for (int i = 1; i <= 3; ++i) clients.go([&, i] { call(listener.address(), "hello from " + std::to_string(i)); });
    clients.wait();
    listener.close();
  }
  server.wait();
} catch (const std::system_error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
