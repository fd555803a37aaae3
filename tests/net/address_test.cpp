// Addresses, lookup, dialling, listening and datagrams. Nothing here sends a DNS query, or leaves loopback.
#include <unistd.h>

#include <atomic>
#include <filesystem>
#include <memory>

#include "rt/net/dial.hpp"
#include "rt/net/lookup.hpp"
#include "rt/net/request.hpp"
#include "tests/net/support.hpp"
#include "tests/support/files.hpp"
#include "tests/support/process.hpp"

namespace weft::test {
namespace {

using net::Address;
using Case = std::pair<std::string, std::string>;
using Cases = std::initializer_list<std::pair<const char*, const char*>>;

std::string joined(const std::vector<Address>& addresses) {
  std::string text;
  for (const Address& address : addresses) text += (text.empty() ? "" : " ") + address.to_string();
  return text;
}

Address address_of(const std::string& text) { return net::resolve("tcp", text).front(); }

// Drops further requests to connect, as a host that is down would.
struct FullListener {
  FullListener() {
    ::listen(number_of(listener), 0);
    occupant = net::dial(listener.address());
  }

  net::Listener listener = net::listen("127.0.0.1:0");
  Conn occupant;
};

// A port that stays bound, so that nobody else can listen on it.
struct Refuser {
  Refuser() {
    const int number = socket(AF_INET, SOCK_STREAM, 0);
    const Address any_port = address_of("127.0.0.1:0");
    REQUIRE(bind(number, rt::sockaddr_of(any_port), rt::size_of(any_port)) == 0);
    address = rt::local_address_of(number);
    owner = Conn::adopt(number);
  }

  Address address;
  Conn owner;
};

void check_scenario(const std::string& name, int procs, const std::string& expected) {
  const ProcessResult result =
      run_program("scenarios", {.args = {name}, .env = {"GOMAXPROCS=" + std::to_string(procs)}});
  INFO(result);
  if (result.exit_code == 77) {
    WARN(name << " cannot run here: " << result.err);
  } else {
    CHECK(result.ok());
    CHECK_THAT(result.out, ContainsSubstring(expected));
  }
}

}  // namespace

TEST_CASE("addresses are read as people type them") {
  for (const auto& [typed, meant] : Cases{{"127.0.0.1:80", "127.0.0.1:80"},
                                          {" 127.0.0.1 : 0080\r\n", "127.0.0.1:80"},
                                          {"[::1]:65535", "[::1]:65535"},
                                          {"[0:0::00AB]:1", "[::ab]:1"},
                                          {"[::FFFF:127.0.0.1]:1", "127.0.0.1:1"},
                                          {"[fe80::1%lo]:1", "[fe80::1%lo]:1"},
                                          {"[fe80::1%1]:1", "[fe80::1%lo]:1"},
                                          {":80", "127.0.0.1:80 [::1]:80"}}) {
    CHECK(joined(net::resolve(" TCP\n", typed)) == meant);
  }
  CHECK(joined(net::resolve("udp4", "LocalHost:53")) == "127.0.0.1:53");
  CHECK(net::lookup_host(" ::1 ") == std::vector{"::1"s});
  CHECK_THAT(net::lookup_host("localhost"), Catch::Matchers::VectorContains("127.0.0.1"s));
  if (std::filesystem::exists("/etc/services")) CHECK(address_of("127.0.0.1:HTTP").port() == 80);
}

TEST_CASE("a bad address is refused, by name and with the reason") {
  const char* const neither = "neither an IP address nor";
  for (const auto& bad : Cases{{"", "host:port"},
                               {"8080", "host:port"},
                               {"localhost", "host:port"},
                               {"[::1]", "host:port"},
                               {"::1:80", "brackets"},
                               {"[]:80", "between the brackets"},
                               {"http://localhost:80/", "URL"},
                               {"/run/app.sock", "unix"},
                               {"127.0.0.1:", "port is missing"},
                               {"127.0.0.1:65536", "0 to 65535"},
                               {"127.0.0.1:4294967376", "0 to 65535"},
                               {"127.0.0.1:-1", "0 to 65535"},
                               {"127.0.0.1:80x", "0 to 65535"},
                               {"0:80", neither},
                               {"0X0:80", neither},
                               {"*:80", neither},
                               {"127.1:80", neither},
                               {"127.0.0.010:80", neither},
                               {"127.0.0.256:80", neither},
                               {"local host:80", neither},
                               {"a..b:80", neither},
                               {"[::1%]:80", neither}}) {
    const net::Error error = error_of([&] { return rt::Request("use", "tcp", bad.first).local_addresses(); });
    CHECK(error.code() == std::errc::invalid_argument);
    CHECK_THAT(error.what(), ContainsSubstring("\""s + bad.first + '"') && ContainsSubstring(bad.second));
  }
  CHECK_THAT(error_of([] { net::resolve("tcp", "127.0.0.1\0\n.:80"sv); }).what(), ContainsSubstring("\\x00\\x0a"));
  CHECK(std::string(error_of([] { net::lookup_host(std::string(1 << 20, '!')); }).what()).size() < 1000);
  CHECK_THAT(error_of([] { net::dial("sctp", ""); }).what(), ContainsSubstring("\"sctp\" is none of"));
  CHECK_THAT(error_of([] { net::listen("tcp6", "127.0.0.1:0"); }).what(), ContainsSubstring("needs an IPv6 address"));
  CHECK_THAT(error_of([] { net::listen("udp", "127.0.0.1:0"); }).what(), ContainsSubstring("listen_packet"));
  CHECK_THAT(error_of([] { net::listen_packet("tcp", "127.0.0.1:0"); }).what(), ContainsSubstring("is for udp"));
  CHECK(error_of([] { net::resolve("tcp", "127.0.0.1:no-such-service"); }).code() == Errc::kNoSuchHost);
}

TEST_CASE("a port in use is an error, and no reason to listen elsewhere") {
  const net::Listener listener = net::listen("localhost:0");
  const Address address = address_of(listener.address());
  CHECK(address.host() == "127.0.0.1");
  const std::string by_name = "localhost:" + std::to_string(address.port());
  const net::Error error = error_of([&] { net::listen(by_name); });
  CHECK(error.code() == std::errc::address_in_use);
  CHECK_THAT(error.what(), ContainsSubstring(by_name));
  CHECK(net::dial("tcp4", by_name).remote_address() == listener.address());

  const net::PacketConn packets = net::listen_packet("udp", "127.0.0.1:0");
  CHECK(error_of([&] { net::listen_packet("udp", packets.address()); }).code() == std::errc::address_in_use);
}

TEST_CASE("TCP works over IPv6") {
  const std::error_code missing = error_of([] { net::listen("[::1]:0").close(); }).code();
  if (missing == std::errc::address_not_available || missing == std::errc::address_family_not_supported) {
    WARN("loopback has no IPv6 here");
    return;
  }
  const Pair pair("tcp6", "[::1]:0");
  pair.client.write("six"sv);
  CHECK(read_some(pair.server) == "six");
  CHECK(pair.server.remote_address().starts_with("[::1]:"));
}

TEST_CASE("wildcards listen as widely as they say, and no more") {
  check_scenario("wildcards", 2,
                 "tcp :7 is [::]:7 for 127.0.0.1 127.0.0.2 [::1]\n"
                 "tcp [::]:7 is [::]:7 for 127.0.0.1 127.0.0.2 [::1]\n"
                 "tcp 0.0.0.0:7 is 0.0.0.0:7 for 127.0.0.1 127.0.0.2\n"
                 "tcp4 :7 is 0.0.0.0:7 for 127.0.0.1 127.0.0.2\n"
                 "tcp6 :7 is [::]:7 for [::1]\n"
                 "tcp 127.0.0.1:7 is 127.0.0.1:7 for 127.0.0.1\n"
                 "udp hears 127.0.0.1 and answers\n");
}

TEST_CASE("dialling") {
  AT_SEVERAL_PROCS();
  const Refuser refuser;
  const net::Listener listener = net::listen("127.0.0.1:0");
  const Address good = address_of(listener.address());
  SECTION("names an address that refuses") {
    const net::Error error = error_of([&] { net::dial(refuser.address.to_string()); });
    CHECK(error.code() == std::errc::connection_refused);
    CHECK_THAT(error.what(), ContainsSubstring(refuser.address.to_string()));
    CHECK(rt::connect_to_any({}, SOCK_STREAM, std::array{refuser.address, refuser.address}).error == error.code());
  }
  SECTION("gets past addresses that refuse or never answer") {
    const FullListener silent;
    const std::array addresses{refuser.address, address_of(silent.listener.address()), good, refuser.address};
    const rt::Dialled dialled = rt::connect_to_any({}, SOCK_STREAM, addresses);
    REQUIRE(dialled.socket);
    CHECK(dialled.socket->name == good);
    CHECK_FALSE(rt::poller::has_waiters());
  }
  SECTION("ends with its context") {
    const FullListener silent;
    const std::pair<Context, Cancel> scope = with_cancel(Context());
    const auto dialler = start([&] { net::dial(scope.first, silent.listener.address()); });
    await_waiter();
    scope.second();
    CHECK(outcome(dialler).code() == ContextError::kCanceled);
    CHECK(error_of([&] { net::dial(scope.first, listener.address()); }).code() == ContextError::kCanceled);
    CHECK(error_of([&] { net::lookup_host(scope.first, "localhost"); }).code() == ContextError::kCanceled);
    const Address hole = address_of(silent.listener.address());
    CHECK(rt::connect_to_any(with_timeout(Context(), 2ms).first, SOCK_STREAM, std::array{hole, hole}).error ==
          ContextError::kDeadlineExceeded);
  }
}

TEST_CASE("lookups that hang can be walked away from, and take only so many threads") {
  AT_SEVERAL_PROCS();
  const Chan<Unit> gate;
  const auto started = std::make_shared<std::atomic<std::size_t>>(0);
  const std::pair<Context, Cancel> scope = with_cancel(Context());
  std::atomic<std::size_t> cancelled{0};
  WaitGroup callers;
  for (std::size_t i = 0; i < 2 * rt::kMostLookups; ++i) {
    callers.go([&] {
      const auto hang = [gate, started] {
        ++*started;
        gate.recv();
        return rt::Answer();
      };
      cancelled += rt::run_lookup(scope.first, hang).error == ContextError::kCanceled;
    });
  }
  while (*started < rt::kMostLookups) sleep(1ms);
  sleep(5ms);
  scope.second();
  callers.wait();
  CHECK(cancelled == 2 * rt::kMostLookups);
  CHECK(*started == rt::kMostLookups);
  gate.close();
  CHECK_FALSE(net::lookup_host("localhost").empty());
}

TEST_CASE("datagrams keep their bounds and their sender") {
  AT_SEVERAL_PROCS();
  const TempDir folder;
  const std::string network = GENERATE("udp", "unixgram");
  const auto open = [&](const char* name) {
    return net::listen_packet(network, network == "udp" ? "127.0.0.1:0" : (folder.path() / name).string());
  };
  const net::PacketConn server = open("server");
  const net::PacketConn client = open("client");
  const Address to = net::resolve(network, server.address()).front();
  std::array<char, 4> buffer{};
  net::Datagram got;

  const auto reader = start([&] { got = server.read_from(buffer); });
  await_waiter();
  for (const std::string_view message : {"ab"sv, ""sv, "too long"sv}) client.write_to(message, to);
  outcome(reader);
  CHECK(std::string_view(buffer.data(), got.size) == "ab");
  CHECK(got.from.to_string() == client.address());
  CHECK_FALSE(got.truncated);
  CHECK(server.read_from(buffer).size == 0);
  got = server.read_from(buffer);
  CHECK((got.size == 4 && got.truncated));
  server.write_to("back"sv, got.from);
  CHECK(client.read_from(buffer).from == to);

  net::dial(network, server.address()).write("dial"sv);
  CHECK(server.read_from(buffer).size == 4);
  CHECK(error_of([&] { client.write_to(std::string(16 << 20, 'x'), to); }).code() == std::errc::message_size);
  CHECK(error_of([&] { server.read_from(with_timeout(Context(), 1ms).first, buffer); }).code() == std::errc::timed_out);
}

TEST_CASE("a Conn of messages does not cut one short in silence") {
  const TempDir folder;
  const std::string abstract = "@" + folder.path().string();
  const Pair pair("unixpacket", abstract);
  CHECK(pair.server.local_address() == abstract);
  for (const std::string_view message : {"one"sv, "two"sv, "too long"sv}) pair.client.write(message);
  CHECK(read_some(pair.server) == "one");
  CHECK(read_some(pair.server) == "two");
  const net::Error error = error_of([&] { read_some(pair.server, 3); });
  CHECK(error.code() == std::errc::message_size);
  CHECK(error.transferred() == 3);
}

TEST_CASE("a Unix listener removes its own file, and no other") {
  const TempDir folder;
  const std::string path = folder.path() / "socket";
  const net::Listener first = net::listen("unix", path);
  CHECK(first.address() == path);
  CHECK(error_of([&] { net::listen("unix", path); }).code() == std::errc::address_in_use);
  CHECK(std::filesystem::remove(path));
  const net::Listener second = net::listen("unix", path);
  first.close();
  CHECK(std::filesystem::exists(path));
  second.close();
  CHECK_FALSE(std::filesystem::exists(path));

  CHECK(error_of([&] { net::listen("unix", path + std::string(108, 'x')); }).code() == std::errc::filename_too_long);
  for (const std::string& bad : {""s, path + "\n", path + "\0x"s}) {
    CHECK(error_of([&] { net::listen("unix", bad); }).code() == std::errc::invalid_argument);
  }
}

TEST_CASE("plain threads can wait before any goroutine has run") {
  check_scenario("threads_only", GENERATE(1, 4), "pong\n");
}

TEST_CASE("accept says when descriptors have run out, and loses no connection") {
  check_scenario("out_of_descriptors", 2, "64 descriptors open (ulimit -n): Too many open files\nrecovered\n");
}

TEST_CASE("a forked child that closes a listener leaves its parent's alone") {
  check_scenario("close_in_child", 2, "accepted\n");
}

TEST_CASE("waiting connections take no threads", "[unshaken]") {
  check_scenario("crowd", GENERATE(1, 4), "10000 waited, on a few threads\n");
}

}  // namespace weft::test
