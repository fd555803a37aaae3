// Reading, writing, waiting and closing.
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstring>
#include <random>

#include "tests/net/support.hpp"
#include "tests/support/files.hpp"

namespace weft::test {
namespace {

const std::string kFlood(2 << 20, 'x');

std::array<Conn, 2> make_pipe() {
  std::array<int, 2> ends{};
  REQUIRE(pipe(ends.data()) == 0);
  return {Conn::adopt(ends[0]), Conn::adopt(ends[1])};
}

int option_of(int socket, int level, int option) {
  int value = -1;
  socklen_t size = sizeof value;
  getsockopt(socket, level, option, &value, &size);
  return value;
}

// Lets the poller take the events of all that has been sent so far, so that none is left to cover a mistake.
void let_events_pass() {
  const Pair other;
  const auto reader = start([&] { read_some(other.server); });
  await_waiter();
  sleep(1ms);
  other.client.write("."sv);
  outcome(reader);
}

}  // namespace

TEST_CASE("a stream carries bytes in order, in pieces of any size, and can be half-closed") {
  AT_SEVERAL_PROCS();
  const TempDir folder;
  const bool is_tcp = GENERATE(true, false);
  const Pair pair = is_tcp ? Pair() : Pair("unix", (folder.path() / "socket").string());
  std::minstd_rand random(static_cast<unsigned>(procs));
  std::string sent(1 << 20, '\0');
  for (char& c : sent) c = static_cast<char>(random());

  const auto echo = start([&] {
    std::minstd_rand sizes(7);
    for (std::string piece; !(piece = read_some(pair.server, 1 + sizes() % 9000)).empty();) pair.server.write(piece);
    pair.server.write("end"sv);
    pair.server.close();
  });
  const auto writer = start([&] {
    for (std::string_view rest = sent; !rest.empty(); yield()) {
      const std::string_view piece = rest.substr(0, random() % 3000);
      pair.client.write(piece);
      rest.remove_prefix(piece.size());
    }
    pair.client.close_write();
  });
  CHECK((run([&] { return read_all(pair.client); }) == sent + "end"));
  CHECK_FALSE(outcome(echo).code());
  CHECK_FALSE(outcome(writer).code());
}

TEST_CASE("no wake-up is lost between goroutines, plain threads and blocking()") {
  AT_SEVERAL_PROCS();
  const auto talk = [](const Conn& conn, bool begins) {
    for (int i = 0; i < 300; ++i) {
      if (begins) conn.write("x"sv);
      read_some(conn);
      if (!begins) conn.write("x"sv);
    }
  };
  const std::array<Pair, 8> pairs;
  std::vector<Receiver<net::Error>> results;
  for (const Pair& pair : pairs) {
    results.push_back(start([&] { talk(pair.server, false); }));
    if (&pair > &pairs[1]) results.push_back(start([&] { talk(pair.client, true); }));
  }
  results.push_back(start([&] { blocking([&] { talk(pairs[1].client, true); }); }));
  talk(pairs[0].client, true);
  for (const auto& result : results) CHECK_FALSE(outcome(result).code());
  CHECK_FALSE(rt::poller::has_waiters());
}

TEST_CASE("I/O goes on while every P is busy") {
  AT_SEVERAL_PROCS();
  const Pair pair;
  std::atomic<bool> is_over{false};
  std::atomic<int> hogging{0};
  WaitGroup hogs;
  const auto reader = start([&] { pair.server.write(read_some(pair.server)); });
  await_waiter();
  for (int i = 0; i < procs; ++i) {
    hogs.go([&] {
      for (++hogging; !is_over;) {
      }
    });
  }
  while (hogging < procs) sleep(100us);
  pair.client.write("ping"sv);
  CHECK(read_some(pair.client) == "ping");
  is_over = true;
  hogs.wait();
  outcome(reader);
}

TEST_CASE("a read that seems to empty the socket hides nothing") {
  AT_SEVERAL_PROCS();
  SECTION("more data, or the end, behind a full buffer") {
    const Pair pair;
    pair.client.write("aabbcc"sv);
    if (GENERATE(true, false)) pair.client.close_write();
    let_events_pass();
    for (const char* piece : {"aa", "bb", "cc"}) CHECK(read_some(pair.server, 2) == piece);
    pair.client.close();
    CHECK(read_some(pair.server, 2).empty());
  }
  SECTION("the end of the stream") {
    const Pair pair;
    pair.client.write("last"sv);
    pair.client.close_write();
    let_events_pass();
    CHECK(read_all(pair.server) == "last");
  }
  SECTION("data behind an urgent byte") {
    const Pair pair;
    pair.client.write("before"sv);
    REQUIRE(send(number_of(pair.client), "!", 1, MSG_OOB) == 1);
    pair.client.write("after"sv);
    let_events_pass();
    CHECK(read_some(pair.server) == "before");
    CHECK(read_some(pair.server) == "after");
  }
  SECTION("data behind a passed descriptor") {
    const TempDir folder;
    const Pair pair("unix", (folder.path() / "socket").string());
    const cmsghdr header{CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    const int passed = STDERR_FILENO;
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> rights{};
    std::memcpy(rights.data(), &header, sizeof header);
    std::memcpy(&rights[CMSG_LEN(0)], &passed, sizeof passed);
    char byte = 'a';
    iovec piece{&byte, 1};
    const msghdr message{nullptr, 0, &piece, 1, rights.data(), rights.size(), 0};
    REQUIRE(sendmsg(number_of(pair.client), &message, 0) == 1);
    pair.client.write("b"sv);
    let_events_pass();
    CHECK(read_some(pair.server) == "a");
    CHECK(read_some(pair.server) == "b");
  }
}

TEST_CASE("whole writes do not interleave") {
  AT_SEVERAL_PROCS();
  constexpr std::size_t kBlock = 300'000;
  const Pair pair;
  shrink_buffers(pair);
  const auto writers = start([&] {
    WaitGroup group;
    for (const char letter : "abcdef"sv) {
      group.go([&, letter] {
        for (int i = 0; i < 3; ++i) pair.client.write(std::string(kBlock, letter));
      });
    }
    group.wait();
    pair.client.close_write();
  });
  const std::string text = read_all(pair.server);
  outcome(writers);
  REQUIRE(text.size() == 18 * kBlock);
  for (std::size_t at = 0; at < text.size(); at += kBlock) CHECK(text.find_first_not_of(text[at], at) >= at + kBlock);
}

TEST_CASE("readers share a stream, and all see its end") {
  AT_SEVERAL_PROCS();
  const Pair pair;
  std::atomic<std::size_t> total{0};
  WaitGroup readers;
  for (int i = 0; i < 10; ++i) readers.go([&] { total += read_all(pair.server).size(); });
  for (int i = 0; i < 1000; ++i) pair.client.write("0123456789"sv);
  pair.client.close_write();
  readers.wait();
  CHECK(total == 10'000);
}

TEST_CASE("deadlines") {
  AT_SEVERAL_PROCS();
  const Pair pair;
  const auto read = [&] { read_some(pair.server); };
  SECTION("end a wait, no sooner than they say, and can be lifted") {
    for (const bool in_goroutine : {true, false}) {
      const Time deadline = now() + 2ms;
      pair.server.set_read_deadline(deadline);
      const net::Error error = in_goroutine ? outcome(start(read)) : error_of(read);
      CHECK(now() >= deadline);
      CHECK(error.code() == std::errc::timed_out);
      CHECK_THAT(error.what(), ContainsSubstring(pair.client.local_address()));
    }
    pair.client.write("late"sv);
    CHECK(error_of(read).code() == std::errc::timed_out);
    pair.server.write("the other direction has none"sv);
    pair.server.set_deadline(net::kNoDeadline);
    CHECK(read_some(pair.server) == "late");
  }
  SECTION("can be brought forward while several wait") {
    for (const Time deadline : {now() + 2ms, Time::min()}) {
      pair.server.set_deadline(Time::max());
      const std::array readers{start(read), start(read), start(read)};
      await_waiter();
      pair.server.set_deadline(deadline);
      for (const auto& reader : readers) CHECK(outcome(reader).code() == std::errc::timed_out);
    }
  }
  SECTION("can be put off while someone waits") {
    const auto reader = start(read);
    await_waiter();
    const Time first = now() + 20ms;
    pair.server.set_deadline(first);
    sleep(1ms);
    pair.server.set_deadline(first + 1h);
    const bool was_in_time = now() < first;
    sleep(30ms);
    pair.client.write("x"sv);
    const net::Error error = outcome(reader);
    if (was_in_time) CHECK_FALSE(error.code());
  }
  SECTION("say how much of a write went out") {
    shrink_buffers(pair);
    const auto writer = start([&] { pair.client.write(kFlood); });
    await_waiter();
    pair.client.set_write_deadline(now());
    const net::Error error = outcome(writer);
    CHECK(error.code() == std::errc::timed_out);
    CHECK(error.transferred() > 0);
    pair.client.close_write();
    CHECK(read_all(pair.server).size() == error.transferred());
  }
}

TEST_CASE("a deadline that is set in a bubble is allowed in real time") {
  const Pair pair;
  std::error_code code;
  synctest::run([&] {
    pair.server.set_deadline(now() + 1ms);
    code = error_of([&] { read_some(pair.server); }).code();
  });
  CHECK(code == std::errc::timed_out);
}

TEST_CASE("a context ends only the operation that was given it") {
  AT_SEVERAL_PROCS();
  const Pair pair;
  const std::pair<Context, Cancel> scope = with_cancel(Context());
  std::array<char, 8> buffer{};
  SECTION("a read") {
    const auto reader = start([&] { pair.server.read(scope.first, buffer); });
    await_waiter();
    scope.second();
    CHECK(outcome(reader).code() == ContextError::kCanceled);
    pair.client.write("kept"sv);
    CHECK(error_of([&] { pair.server.read(scope.first, buffer); }).code() == ContextError::kCanceled);
    CHECK(read_some(pair.server) == "kept");
  }
  SECTION("a write, and one that waits behind it") {
    shrink_buffers(pair);
    const auto writer = start([&] { pair.client.write(scope.first, kFlood); });
    await_waiter();
    const net::Error second = error_of([&] { pair.client.write(with_timeout(Context(), 2ms).first, "y"sv); });
    CHECK(second.code() == ContextError::kDeadlineExceeded);
    CHECK(second.transferred() == 0);
    scope.second();
    CHECK(outcome(writer).code() == ContextError::kCanceled);
  }
  SECTION("an accept") {
    const net::Listener listener = net::listen("127.0.0.1:0");
    CHECK(outcome(start([&] { listener.accept(with_timeout(scope.first, 1ms).first); })).code() ==
          ContextError::kDeadlineExceeded);
    const Conn client = net::dial(listener.address());
    CHECK(listener.accept(scope.first).remote_address() == client.local_address());
  }
}

TEST_CASE("readers that give up at random lose no byte and no turn") {
  AT_SEVERAL_PROCS();
  const Pair pair;
  std::atomic<std::size_t> total{0};
  WaitGroup readers;
  for (unsigned seed = 1; seed <= 6; ++seed) {
    readers.go([&, seed] {
      std::minstd_rand random(seed);
      std::array<char, 4> buffer{};
      for (std::size_t size = 1; size != 0;) {
        const std::pair<Context, Cancel> scope = with_timeout(Context(), random() % 300 * 1us);
        if (random() % 4 == 0) go(scope.second);
        if (random() % 4 == 0) pair.server.set_read_deadline(now() + random() % 200 * 1us);
        if (!error_of([&] { total += size = pair.server.read(scope.first, buffer); }).code()) continue;
        pair.server.set_read_deadline(net::kNoDeadline);
      }
    });
  }
  for (int i = 0; i < 300; ++i, sleep(20us)) pair.client.write("abc"sv);
  pair.client.close_write();
  readers.wait();
  CHECK(total == 900);
}

TEST_CASE("close wakes every user, and frees the descriptor before it returns") {
  AT_SEVERAL_PROCS();
  const Pair pair;
  shrink_buffers(pair);
  const net::Listener listener = net::listen("127.0.0.1:0");
  const int number = number_of(pair.client);
  std::vector<Receiver<net::Error>> users;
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
  const auto held = start([address = listener.address()] { read_some(net::dial(address)); });
  const Conn other = listener.accept();
  collect();
  CHECK(read_all(orphan) == "dropped");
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

TEST_CASE("reading nothing does not wait") {
  const Pair pair;
  pair.client.write("x"sv);
  let_events_pass();
  CHECK(read_some(pair.server) == "x");
  CHECK(pair.server.read({}) == 0);
}

TEST_CASE("writing to a broken socket or pipe is an error, not a signal") {
  REQUIRE(std::signal(SIGPIPE, SIG_DFL) != SIG_ERR);
  const Pair pair;
  pair.client.close_write();
  CHECK(error_of([&] { pair.client.write("x"sv); }).code() == std::errc::broken_pipe);

  const std::array pipe = make_pipe();
  const auto writer = start([&] { pipe[1].write(kFlood); });
  await_waiter();
  pipe[0].close();
  CHECK(outcome(writer).code() == std::errc::broken_pipe);
  CHECK(error_of([&] { pipe[1].write("x"sv); }).code() == std::errc::broken_pipe);
  sigset_t blocked;
  pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
  CHECK(sigismember(&blocked, SIGPIPE) == 0);
}

TEST_CASE("close_read ends a read that is waiting") {
  const Pair pair;
  const auto reader = start([&] { read_all(pair.server); });
  await_waiter();
  pair.server.close_read();
  CHECK_FALSE(outcome(reader).code());
}

TEST_CASE("both ends of a TCP connection have weft's options") {
  const Pair pair;
  for (const int number : {number_of(pair.client), number_of(pair.server)}) {
    CHECK(fcntl(number, F_GETFD) == FD_CLOEXEC);
    CHECK(option_of(number, IPPROTO_TCP, TCP_NODELAY) == 1);
    CHECK(option_of(number, IPPROTO_TCP, TCP_INQ) == 1);
    CHECK(option_of(number, SOL_SOCKET, SO_KEEPALIVE) == 1);
    CHECK(option_of(number, IPPROTO_TCP, TCP_KEEPIDLE) == 15);
  }
  CHECK_NOTHROW(net::listen(pair.client.remote_address()).close());  // though a connection still has the port
}

TEST_CASE("any descriptor can be adopted") {
  SECTION("a pipe") {
    const std::array pipe = make_pipe();
    CHECK(fcntl(number_of(pipe[0]), F_GETFD) == FD_CLOEXEC);
    const auto writer = start([&] {
      pipe[1].write(kFlood);
      pipe[1].close();
    });
    CHECK(read_all(pipe[0]).size() == kFlood.size());
    outcome(writer);
    CHECK_THAT(error_of([&] { Conn::adopt(number_of(pipe[0])); }).what(), ContainsSubstring("has it already"));
  }
  SECTION("an eventfd") {
    const int number = eventfd(0, 0);
    const Conn counter = Conn::adopt(number);
    const auto reader = start([&] { read_some(counter, 8); });
    await_waiter();
    eventfd_write(number, 1);
    CHECK_FALSE(outcome(reader).code());
  }
  SECTION("files that cannot be polled") {
    const TempDir folder;
    const std::string path = folder.write("file", "old,");
    const Conn file = Conn::adopt(open(path.c_str(), O_RDWR));
    CHECK(run([&] { return read_all(file); }) == "old,");
    run([&] { file.write("new"sv); });
    file.close();
    CHECK(read_file(path) == "old,new");
    CHECK(error_of([&] { read_some(file); }).code() == Errc::kClosed);
    const Conn directory = Conn::adopt(open(folder.path().c_str(), O_RDONLY));
    CHECK(error_of([&] { read_some(directory); }).code() == std::errc::is_a_directory);
  }
  SECTION("listening and datagram sockets") {
    const net::Listener first = net::listen("127.0.0.1:0");
    const net::Listener listener = net::Listener::adopt(dup(number_of(first)));
    first.close();
    net::dial(listener.address()).write("hello"sv);
    CHECK(read_some(listener.accept()) == "hello");
    const net::PacketConn packets = net::listen_packet("udp", "127.0.0.1:0");
    CHECK(net::PacketConn::adopt(dup(number_of(packets))).address() == packets.address());
    CHECK_THAT(error_of([&] { net::Listener::adopt(number_of(packets)); }).what(),
               ContainsSubstring("not a listening"));
    CHECK_THAT(error_of([&] { net::PacketConn::adopt(number_of(listener)); }).what(),
               ContainsSubstring("not a datagram"));
  }
  SECTION("but not one that is closed") {
    CHECK(error_of([] { Conn::adopt(-1); }).code() == std::errc::bad_file_descriptor);
  }
}

TEST_CASE("an empty handle says so") {
  static_assert(sizeof(Conn) == sizeof(void*) && detail::is_inert<Conn>());
  CHECK_FALSE(Conn());
  CHECK_THROWS_AS(read_some(Conn()), Panic);
  CHECK_NOTHROW(Conn().close());
}

}  // namespace weft::test
