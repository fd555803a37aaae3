// What needs a process of its own: scenarios NAME. Exits with 77 if this machine cannot run it.
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>
#include <weft/weft.hpp>

#include "base/signal/thread_state.hpp"
#include "rt/poll/poller.hpp"
#include "tests/support/scenario.hpp"

namespace {

using namespace std::literals;
namespace net = weft::net;

[[noreturn]] void skip(const char* what) {
  std::perror(what);
  std::_Exit(77);
}

void limit_descriptors(rlim_t count) {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = count;
  if (setrlimit(RLIMIT_NOFILE, &limit) != 0) skip("cannot change the limit on descriptors");
}

// No goroutine ever runs, so nothing but the wait itself can start the poller.
void threads_only() {
  const net::Listener listener = net::listen("127.0.0.1:0");
  std::thread client([&] {
    while (!weft::rt::poller::has_waiters()) std::this_thread::sleep_for(1ms);
    net::dial(listener.address()).write("pong"sv);
  });
  std::array<char, 8> buffer{};
  listener.accept().read(buffer);
  client.join();
  std::puts(buffer.data());
}

void out_of_descriptors() {
  const net::Listener listener = net::listen("127.0.0.1:0");
  const net::Conn client = net::dial(listener.address());
  limit_descriptors(64);
  std::vector<int> copies;
  for (int copy = 0; (copy = dup(STDOUT_FILENO)) >= 0;) copies.push_back(copy);
  try {
    listener.accept();
  } catch (const std::system_error& error) {
    if (error.code() == std::errc::too_many_files_open) std::puts(error.what());
  }
  for (const int copy : copies) close(copy);
  if (listener.accept().remote_address() == client.local_address()) std::puts("recovered");
}

void crowd() {
  constexpr int kEnds = 10'000;
  limit_descriptors(kEnds + 100);
  const net::Listener listener = net::listen("127.0.0.1:0");
  std::vector<net::Conn> ends;
  std::atomic<int> started{0};
  std::atomic<int> served{0};
  weft::WaitGroup readers;
  while (ends.size() < kEnds) {
    ends.push_back(net::dial(listener.address()));
    ends.push_back(listener.accept());
  }
  const int threads_before = weft::base::count_threads();
  const weft::Time start = weft::now();
  for (const net::Conn& conn : ends) {
    readers.go([&] {
      std::array<char, 1> byte{};
      ++started;
      served += static_cast<int>(conn.read(byte));
    });
  }
  while (started < kEnds) weft::sleep(1ms);
  const int extra = weft::base::count_threads() - threads_before;
  // Each P may have yet to get its thread, and each of its time slices may end with a signal, which takes another.
  const auto few = std::min<std::int64_t>(weft::max_procs() * (1 + (weft::now() - start) / 10ms) + 16, kEnds / 10);
  for (const net::Conn& conn : ends) conn.write("x"sv);
  readers.wait();
  std::printf("%d waited, on %s threads\n", served.load(), extra <= few ? "a few" : "many");
  std::printf("%d more than before\n", extra);
}

// Wildcards would expose a port, so they are tried in a network of the process's own, which has only loopback.
void enter_private_network() {
  if (unshare(CLONE_NEWUSER | CLONE_NEWNET) != 0) skip("unshare");
  ifreq loopback{{"lo"}, {}};
  loopback.ifr_flags = IFF_UP;
  if (ioctl(socket(AF_INET, SOCK_DGRAM, 0), SIOCSIFFLAGS, &loopback) != 0) skip("loopback");
  try {
    net::listen("[::1]:0").close();
  } catch (const std::system_error& error) {
    skip(error.what());
  }
}

void show_reach(const char* network, const char* address) {
  const net::Listener listener = net::listen(network, address);
  std::printf("%s %s is %s for", network, address, listener.address().c_str());
  net::dial(listener.address()).close();
  for (const std::string host : {"127.0.0.1", "127.0.0.2", "[::1]"}) {
    try {
      net::dial(host + ":7").close();
      std::printf(" %s", host.c_str());
    } catch (const std::system_error& error) {
      if (error.code() != std::errc::connection_refused) throw;
    }
  }
  std::puts("");
  listener.close();
}

void wildcards() {
  enter_private_network();
  for (const char* address : {":7", "[::]:7", "0.0.0.0:7"}) show_reach("tcp", address);
  for (const char* network : {"tcp4", "tcp6"}) show_reach(network, ":7");
  show_reach("tcp", "127.0.0.1:7");

  const net::PacketConn server = net::listen_packet("udp", ":7");
  const net::Conn client = net::dial("udp", "127.0.0.1:7");
  client.write("?"sv);
  std::array<char, 8> buffer{};
  const net::Address from = server.read_from(buffer).from;
  server.write_to("answers"sv, from);
  client.read(buffer);
  std::printf("udp hears %s and %s\n", from.host().c_str(), buffer.data());
}

void close_in_child() {
  const std::string path = "/tmp/weft-fork-" + std::to_string(getpid());
  const net::Listener listener = net::listen("unix", path);
  const auto close_there = [&] {
    const pid_t child = fork();
    if (child == 0) {
      listener.close();
      _exit(0);
    }
    int status = -1;
    weft::test::expect(waitpid(child, &status, 0) == child && status == 0);
  };
  close_there();
  listener.set_deadline(weft::now() + 30s);
  weft::WaitGroup server;
  server.go([&] { listener.accept(); });
  weft::test::sleep_until(weft::rt::poller::has_waiters);
  close_there();
  const net::Conn client = net::dial("unix", path);
  server.wait();
  listener.close();
  std::puts("accepted");
}

}  // namespace

int main(int argc, char** argv) {
  return weft::test::run_scenario(argc, argv,
                                  {{"threads_only", threads_only},
                                   {"out_of_descriptors", out_of_descriptors},
                                   {"crowd", crowd},
                                   {"close_in_child", close_in_child},
                                   {"wildcards", wildcards}});
}
