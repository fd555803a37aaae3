// Calls a debug server whose threads get no memory, then one allocation, and so on until it answers.
#include <sys/prctl.h>
#include <sys/socket.h>

#include <array>
#include <atomic>
#include <cstdlib>
#include <new>
#include <string_view>

#include "rt/net/address.hpp"
#include "tests/support/scenario.hpp"

namespace {

using namespace weft;
using namespace weft::test;

std::atomic<int> allowance{0};

bool is_servers_thread() {
  std::array<char, 16> name{};
  prctl(PR_GET_NAME, name.data());
  return std::string_view(name.data()) == "weft-debug";
}

bool is_answered(const net::Address& address) {
  const int caller = socket(AF_INET, SOCK_STREAM, 0);
  expect(connect(caller, rt::sockaddr_of(address), rt::size_of(address)) == 0);
  const std::string_view request = "GET /debug/pprof/cmdline HTTP/1.1\r\nHost: localhost\r\n\r\n";
  send(caller, request.data(), request.size(), MSG_NOSIGNAL);
  std::array<char, 64> text{};
  recv(caller, text.data(), text.size() - 1, 0);
  close(caller);
  return std::string_view(text.data()).starts_with("HTTP/1.1 200 ");
}

}  // namespace

[[gnu::noinline]] void* operator new(std::size_t bytes) {
  void* const memory = is_servers_thread() && allowance-- <= 0 ? nullptr : std::malloc(bytes);
  return memory != nullptr ? memory : throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }

int main() {
  run([] {});
  const DebugServer server("127.0.0.1:0");
  const net::Address address = net::resolve("tcp", server.address()).front();
  int failures = 0;
  while (!is_answered(address)) allowance = ++failures;
  expect(failures > 2);
}
