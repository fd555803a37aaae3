// The least HTTP server that wrk accepts, under wrk on loopback. The size is in milliseconds, rounded up to seconds.
#include <array>
#include <cstdio>
#include <string>
#include <string_view>
#include <weft/weft.hpp>

#include "bench/harness/harness.hpp"

namespace bench {
namespace {

void serve_http(const weft::net::Conn& conn) try {
  constexpr std::string_view kAnswer = "HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\nhello\n";
  std::array<char, 4096> buffer;
  std::size_t used = 0;
  while (const std::size_t got = conn.read(std::span(buffer).subspan(used))) {
    used += got;
    if (!std::string_view(buffer.data(), used).ends_with("\r\n\r\n")) continue;
    conn.write(kAnswer);
    used = 0;
  }
  conn.close();
} catch (const weft::net::Error&) {
  conn.close();  // wrk resets its connections when it is done.
}

double requests_per_second(const std::string& command) {
  double rate = 0;
  FILE* output = popen(command.c_str(), "r");
  check(output != nullptr, "a shell starts");
  for (std::array<char, 256> line; fgets(line.data(), line.size(), output) != nullptr;) {
    std::sscanf(line.data(), "Requests/sec: %lf", &rate);
  }
  check(pclose(output) == 0 && rate > 0, "wrk ran");
  return rate;
}

void http(Int milliseconds) {
  const weft::net::Listener listener = weft::net::listen("127.0.0.1:0");
  weft::go([listener] {
    for (;;) weft::go([conn = listener.accept()] { serve_http(conn); });
  });
  const std::string command =
      "wrk -t1 -c64 -d" + std::to_string((milliseconds + 999) / 1000) + " http://" + listener.address();
  report("time", 1e9 / weft::blocking([&] { return requests_per_second(command); }), "ns/op");
}

const Workload kHttp("http", 2'000, http);

}  // namespace
}  // namespace bench
