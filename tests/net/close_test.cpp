// Closing, by the program or by the collector.
#include <fcntl.h>

#include <atomic>

#include "tests/net/support.hpp"

namespace weft::test {

TEST_CASE("close wakes every user, and frees the descriptor before it returns") {
  AT_SEVERAL_PROCS();
  const Pair pair;
  shrink_buffers(pair);
  const net::Listener listener = net::listen("127.0.0.1:0");
  const int number = number_of(pair.client);
  std::vector<PendingError> users;
  for (int i = 0; i < 3; ++i) {
    users.push_back(start([&] { read_some(pair.client); }));
    users.push_back(start([&] { pair.client.write(kFlood); }));
    users.push_back(start([&] { listener.accept(); }));
  }
  await_waiter();
  sleep(1ms);
  pair.client.close();
  CHECK(option_of(number, SOL_SOCKET, SO_TYPE) == -1);
  listener.close();
  net::listen(listener.address()).close();
  for (const auto& user : users) CHECK(outcome(user).code() == Errc::kClosed);
  CHECK(error_of([&] { pair.client.close_write(); }).code() == Errc::kClosed);
  CHECK_THAT(error_of([&] { read_some(pair.client); }).what(), ContainsSubstring("closed network connection"));
  CHECK_NOTHROW(pair.client.close());
}

TEST_CASE("users of a closed descriptor never reach the next owner of its number") {
  AT_SEVERAL_PROCS();
  const auto socket_pair = [] {
    std::array<int, 2> ends{};
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data());
    return std::array{Conn::adopt(ends[0]), Conn::adopt(ends[1])};
  };
  int intrusions = 0;
  for (int round = 0; round < 100; ++round) {
    const std::array old = socket_pair();
    const auto writer = start([&] {
      for (;;) old[0].write("stale"sv);
    });
    const auto reader = start([&] { read_some(old[0]); });
    read_some(old[1]);
    old[0].close();
    const std::array fresh = socket_pair();
    fresh[1].write("fresh"sv);
    for (const auto& user : {writer, reader}) intrusions += outcome(user).code() != Errc::kClosed;
    fresh[0].close_write();
    intrusions += read_some(fresh[0]) != "fresh" || !read_all(fresh[1]).empty();
    for (const Conn& conn : {old[1], fresh[0], fresh[1]}) conn.close();
  }
  CHECK(intrusions == 0);
}

TEST_CASE("control keeps the descriptor open, even against a close from within") {
  const Pair pair;
  const int number = number_of(pair.client);
  pair.client.control([&](int held) {
    pair.client.close();
    CHECK(option_of(held, SOL_SOCKET, SO_TYPE) == SOCK_STREAM);
  });
  CHECK(option_of(number, SOL_SOCKET, SO_TYPE) == -1);
}

TEST_CASE("a number that was closed behind weft's back is not closed again") {
  const net::Listener robbed = net::listen("127.0.0.1:0");
  const int number = number_of(robbed);
  close(number);
  std::vector<net::Listener> later;  // Lower numbers may have come free meanwhile.
  while (later.empty() || number_of(later.back()) != number) {
    later.push_back(net::listen("127.0.0.1:0"));
    REQUIRE(later.size() < 500);
  }
  CHECK(error_of([&] { robbed.accept(); }).code() == Errc::kClosed);
  robbed.close();
  CHECK_NOTHROW(net::dial(later.back().address()).close());
}

TEST_CASE("the collector closes a Conn that nobody holds, and no other") {
  AT_SEVERAL_PROCS();
  const net::Listener listener = net::listen("127.0.0.1:0");
  net::dial(listener.address()).write("dropped"sv);
  const Conn orphan = listener.accept();
  while (num_goroutine() != 0) sleep(100us);  // A stale word in any goroutine's frames could keep it for good.
  collect();
  CHECK(read_all(orphan) == "dropped");

  const auto held = start([address = listener.address()] { read_some(net::dial(address)); });
  const Conn other = listener.accept();
  collect();
  other.write("still there"sv);
  CHECK_FALSE(outcome(held).code());
}

TEST_CASE("a dead object's destructor can still use its Conn") {
  struct Polite {
    ~Polite() {
      sleep(2ms);
      error_of([&] { conn.write("goodbye"sv); });
    }
    Conn conn;
  };
  const net::Listener listener = net::listen("127.0.0.1:0");
  make<Polite>()->conn = net::dial(listener.address());
  collect();
  collect();
  CHECK(read_all(listener.accept()) == "goodbye");
}

TEST_CASE("close_read ends a read that is waiting") {
  const Pair pair;
  const auto reader = start([&] { read_all(pair.server); });
  await_waiter();
  pair.server.close_read();
  CHECK_FALSE(outcome(reader).code());
}

}  // namespace weft::test
