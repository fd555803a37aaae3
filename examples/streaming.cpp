// A server that streams lines to its clients, and leaks a goroutine and a descriptor whenever one hangs up. It runs on
// loopback with clients of its own: first with the bug, then with the fix.
#include <algorithm>
#include <array>
#include <filesystem>
#include <iostream>
#include <string>
#include <weft/weft.hpp>

namespace {

using weft::net::Conn;

struct Closer {
  ~Closer() { conn.close(); }  // NOLINT(bugprone-exception-escape)
  Conn conn;
};

void write_lines(const Conn& conn, const weft::Receiver<int>& events) {
  try {
    for (const int event : events) conn.write("event " + std::to_string(event) + '\n');
  } catch (const std::system_error&) {
    return;  // The client has gone.
  }
}

// The bug: once the writer has returned, nobody receives, so send() never returns and `closer` is never destroyed.
void stream_and_leak(const Conn& conn) {
  [[maybe_unused]] const Closer closer{conn};
  const weft::Chan<int> events;
  weft::go([conn, events] { write_lines(conn, events); });
  for (int event = 0;; ++event) events.send(event);
}

// The fix: the writer says when it stops, and the producer listens for that.
void stream(const Conn& conn) {
  const Closer closer{conn};
  const weft::Chan<int> events;
  const weft::Chan<weft::Unit> gone;
  weft::go([conn, events, gone] {
    write_lines(conn, events);
    gone.close();
  });
  for (int event = 0; weft::select(weft::on_send(events, event), weft::on_recv(gone)) == 0;) ++event;
}

// Three clients each read a little, and hang up.
weft::LeakReport serve_three(const weft::net::Listener& listener, void (*handler)(const Conn&)) {
  const auto serve = [&] {
    for (int i = 0; i < 3; ++i) {
      const Closer client{weft::net::dial(listener.address())};
      weft::go([handler, conn = listener.accept()] { handler(conn); });
      std::array<char, 8> line{};
      client.conn.read(line);
    }
  };
  return weft::check_leaks(serve, {.patience = std::chrono::seconds(10)});
}

std::ptrdiff_t open_sockets() {
  return std::count_if(std::filesystem::directory_iterator("/proc/self/fd"), {},
                       [](const auto& descriptor) { return descriptor.is_socket(); });
}

}  // namespace

int main() try {
  const weft::net::Listener listener = weft::net::listen("127.0.0.1:0");
  const auto summarise = [before = open_sockets()](const std::string& when, const weft::LeakReport& report) {
    std::cout << when << ": " << report.leaked << " leaked goroutines, " << open_sockets() - before
              << " more descriptors\n";
  };

  const weft::LeakReport leaks = serve_three(listener, stream_and_leak);
  std::cout << leaks << '\n';
  summarise("with the bug", leaks);

  const weft::LeakReport left = weft::reclaim_leaks();
  summarise("after reclaiming " + std::to_string(left.reclaimed), left);

  summarise("with the fix", serve_three(listener, stream));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
