// Every kind of blocking call, under a storm of interrupts, must end as it does without one.
#include <fcntl.h>
#include <linux/futex.h>
#include <netinet/in.h>
#include <poll.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/wait.h>

#include <array>
#include <condition_variable>
#include <cstdio>
#include <filesystem>
#include <functional>
#include <map>
#include <mutex>
#include <numeric>
#include <string>
#include <vector>

#include "tests/signal/storm.hpp"
#include "tests/support/catch.hpp"

namespace weft::test {
namespace {

using Clock = std::chrono::steady_clock;
using Bytes = std::vector<std::uint8_t>;

constexpr int kMillis = 4;
constexpr std::chrono::milliseconds kWait(kMillis);
constexpr timespec kTimespec{0, kMillis * 1'000'000L};
constexpr timeval kTimeval{0, kMillis * 1000L};
constexpr long kLong = 600'000;  // More than a pipe or a Unix socket holds.

struct Descriptor {
  int fd = -1;
  explicit Descriptor(int descriptor) : fd(descriptor) {}
  ~Descriptor() { close(fd); }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
};

struct Link {
  Descriptor in;
  Descriptor out;
};

Link make_pipe() {
  std::array<int, 2> ends{};
  REQUIRE(pipe(ends.data()) == 0);
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

Link make_sockets(int type = SOCK_STREAM) {
  std::array<int, 2> ends{};
  REQUIRE(socketpair(AF_UNIX, type, 0, ends.data()) == 0);
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

// Listens at an address that the kernel picks, with room for one connection.
struct Listener {
  explicit Listener(int family) : socket(::socket(family, SOCK_STREAM, 0)) {
    const sockaddr_in any{static_cast<sa_family_t>(family), 0, {htonl(INADDR_LOOPBACK)}, {}};
    REQUIRE(bind(socket.fd, reinterpret_cast<const sockaddr*>(&any),
                 family == AF_UNIX ? sizeof(sa_family_t) : sizeof any) == 0);
    listen(socket.fd, 0);
    getsockname(socket.fd, reinterpret_cast<sockaddr*>(&address), &size);
  }
  [[nodiscard]] int connect(const Descriptor& client) const {
    return ::connect(client.fd, reinterpret_cast<const sockaddr*>(&address), size);
  }

  Descriptor socket;
  sockaddr_storage address{};
  socklen_t size = sizeof address;
};

std::jthread later(std::function<void()> action) {
  return std::jthread([action = std::move(action)] {
    std::this_thread::sleep_for(kWait);
    action();
  });
}

bool lasts(const std::function<bool()>& call) {
  const Clock::time_point start = Clock::now();
  return call() && Clock::now() - start >= kWait;
}

bool fails(long result, int error) { return result == -1 && errno == error; }

void set_timeout(const Descriptor& socket, int option) {
  setsockopt(socket.fd, SOL_SOCKET, option, &kTimeval, sizeof kTimeval);
}

sigset_t only(int signal) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, signal);
  return set;
}

const Bytes& pattern() {
  static const Bytes bytes = [] {
    Bytes values(kLong);
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<std::uint8_t>(i % 251);
    return values;
  }();
  return bytes;
}

struct Pieces {
  explicit Pieces(std::uint8_t* data)
      : buffers{{{data, 7}, {data + 7, 0}, {data + 7, 299'993}, {data + 300'000, kLong - 300'000}}} {
    message.msg_iov = buffers.data();
    message.msg_iovlen = buffers.size();
  }
  std::array<iovec, 4> buffers;
  msghdr message{};
};

bool sends_all(Link link, const std::function<long(int fd, std::uint8_t* data)>& send) {
  Bytes data = pattern();
  Bytes received;
  std::jthread reader = later([&] {
    Bytes chunk(50'000);
    for (long count = 0; (count = read(link.in.fd, chunk.data(), chunk.size())) > 0;) {
      received.insert(received.end(), chunk.begin(), chunk.begin() + count);
    }
  });
  const long sent = send(link.out.fd, data.data());
  close(std::exchange(link.out.fd, -1));
  reader.join();
  return sent == kLong && received == data;
}

bool receives_all(const std::function<long(int fd, std::uint8_t* data)>& receive) {
  Link link = make_sockets();
  Bytes received(kLong);
  send(link.out.fd, pattern().data(), 100, 0);
  const std::jthread writer = later([&] { send(link.out.fd, pattern().data() + 100, kLong - 100, MSG_NOSIGNAL); });
  const long count = receive(link.in.fd, received.data());
  shutdown(link.in.fd, SHUT_RDWR);
  return count == kLong && received == pattern();
}

bool receives_byte(Link link, const std::function<long(int fd, std::uint8_t* data)>& receive) {
  Bytes received(kLong);
  const std::jthread writer = later([&] { return write(link.out.fd, "x", 1); });
  return receive(link.in.fd, received.data()) == 1 && received[0] == 'x';
}

bool connect_times_out(int family, int error) {
  const Listener listener(family);
  const Descriptor first(socket(family, SOCK_STREAM, 0));
  const Descriptor second(socket(family, SOCK_STREAM, 0));
  set_timeout(second, SO_SNDTIMEO);
  pollfd queued{listener.socket.fd, POLLIN, 0};
  return listener.connect(first) == 0 && poll(&queued, 1, -1) == 1 && fails(listener.connect(second), error);
}

// `wait` must return only for the host's signal. That is repeated, because one may come before the call.
bool waits_for_host(const std::function<int()>& wait) {
  const HostHandler handler(SIGUSR1, 0);
  const std::jthread sender([target = pthread_self()](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      std::this_thread::sleep_for(kWait);
      pthread_kill(target, SIGUSR1);
    }
  });
  return fails(wait(), EINTR) && HostHandler::calls > 0;
}

// `guard` runs its argument under some exclusion, which another thread holds for a while.
bool excludes(const std::function<void(const std::function<void()>&)>& guard) {
  std::atomic<int> stage = 0;
  const std::jthread holder([&] {
    guard([&] {
      stage = 1;
      std::this_thread::sleep_for(kWait);
      stage = 2;
    });
  });
  wait_until([&] { return stage > 0; });
  guard([] {});
  return stage == 2;
}

using Calls = std::map<std::string, bool (*)()>;

// clang-format off
const Calls kTimedCalls = {
    {"usleep", [] { return usleep(kMillis * 1000) == 0; }},
    {"nanosleep", [] { timespec left = kTimespec; return nanosleep(&left, &left) == 0; }},
    {"clock_nanosleep", [] { return clock_nanosleep(CLOCK_MONOTONIC, 0, &kTimespec, nullptr) == 0; }},
    {"clock_nanosleep, absolute", [] {
       const long end = std::chrono::nanoseconds((Clock::now() + kWait).time_since_epoch()).count();
       const timespec deadline{end / 1'000'000'000, end % 1'000'000'000};
       return clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline, nullptr) == 0;
     }},
    {"poll", [] { return poll(nullptr, 0, kMillis) == 0; }},
    {"ppoll", [] { const sigset_t mask = only(SIGUSR2); return ppoll(nullptr, 0, &kTimespec, &mask) == 0; }},
    {"select", [] { timeval left = kTimeval; return select(0, nullptr, nullptr, nullptr, &left) == 0; }},
    {"pselect", [] {
       const sigset_t mask = only(SIGUSR2);
       return pselect(0, nullptr, nullptr, nullptr, &kTimespec, &mask) == 0;
     }},
    {"epoll_wait", [] { epoll_event event{}; return epoll_wait(Descriptor(epoll_create1(0)).fd, &event, 1, kMillis) == 0; }},
    {"epoll_pwait", [] {
       const sigset_t mask = only(SIGUSR2);
       epoll_event event{};
       return epoll_pwait(Descriptor(epoll_create1(0)).fd, &event, 1, kMillis, &mask) == 0;
     }},
    {"sigtimedwait", [] { const sigset_t set = only(SIGUSR2); return fails(sigtimedwait(&set, nullptr, &kTimespec), EAGAIN); }},
    {"futex, through syscall()", [] {
       int word = 0;
       return fails(syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, &kTimespec), ETIMEDOUT);
     }},
    {"condition_variable::wait_for", [] {
       std::mutex mutex;
       std::unique_lock lock(mutex);
       return std::condition_variable().wait_for(lock, kWait) == std::cv_status::timeout;
     }},
    {"sem_timedwait", [] {
       const long end = std::chrono::nanoseconds((std::chrono::system_clock::now() + kWait).time_since_epoch()).count();
       const timespec deadline{end / 1'000'000'000, end % 1'000'000'000};
       sem_t semaphore;
       sem_init(&semaphore, 0, 0);
       return fails(sem_timedwait(&semaphore, &deadline), ETIMEDOUT);
     }},
};

const Calls kOtherCalls = {
    {"read", [] { return receives_byte(make_pipe(), [](int fd, auto* data) { return read(fd, data, 9); }); }},
    {"readv", [] { return receives_byte(make_pipe(), [](int fd, auto* data) { return readv(fd, Pieces(data).buffers.data(), 4); }); }},
    {"recv", [] { return receives_byte(make_sockets(), [](int fd, auto* data) { return recv(fd, data, 9, 0); }); }},
    {"recv, a short datagram", [] {
       return receives_byte(make_sockets(SOCK_DGRAM), [](int fd, auto* data) { return recv(fd, data, 9, MSG_WAITALL); });
     }},
    {"poll, untimed", [] {
       return receives_byte(make_pipe(), [](int fd, auto* data) {
         pollfd request{fd, POLLIN, 0};
         return poll(&request, 1, -1) == 1 && request.revents == POLLIN ? read(fd, data, 9) : -1;
       });
     }},
    {"select, untimed", [] {
       return receives_byte(make_pipe(), [](int fd, auto* data) {
         fd_set set{};
         FD_SET(fd, &set);
         return select(fd + 1, &set, nullptr, nullptr, nullptr) == 1 && FD_ISSET(fd, &set) ? read(fd, data, 9) : -1;
       });
     }},
    {"recv, MSG_WAITALL", [] { return receives_all([](int fd, auto* data) { return recv(fd, data, kLong, MSG_WAITALL); }); }},
    {"recvmsg, MSG_WAITALL", [] {
       return receives_all([](int fd, auto* data) { Pieces pieces(data); return recvmsg(fd, &pieces.message, MSG_WAITALL); });
     }},
    {"write", [] { return sends_all(make_pipe(), [](int fd, auto* data) { return write(fd, data, kLong); }); }},
    {"writev", [] { return sends_all(make_pipe(), [](int fd, auto* data) { return writev(fd, Pieces(data).buffers.data(), 4); }); }},
    {"send", [] { return sends_all(make_sockets(), [](int fd, auto* data) { return send(fd, data, kLong, MSG_NOSIGNAL); }); }},
    {"sendmsg", [] {
       return sends_all(make_sockets(), [](int fd, auto* data) { const Pieces pieces(data); return sendmsg(fd, &pieces.message, 0); });
     }},
    {"write, non-blocking", [] {
       const Link link = make_pipe();
       fcntl(link.out.fd, F_SETFL, O_NONBLOCK);
       return write(link.out.fd, pattern().data(), kLong) == fcntl(link.out.fd, F_GETPIPE_SZ);
     }},
    {"send, until the peer closes", [] {
       Link link = make_sockets();
       const std::jthread closer = later([&] {
         pollfd request{link.in.fd, POLLIN, 0};
         poll(&request, 1, -1);
         close(std::exchange(link.in.fd, -1));
       });
       const long sent = send(link.out.fd, pattern().data(), kLong, MSG_NOSIGNAL);
       return sent > 0 && sent < kLong;
     }},
    {"read, /dev/urandom", [] { return read(Descriptor(open("/dev/urandom", O_RDONLY)).fd, Bytes(kLong).data(), kLong) == kLong; }},
    {"getrandom", [] { return getrandom(Bytes(kLong).data(), kLong, 0) == kLong; }},
    {"recv, SO_RCVTIMEO", [] {
       const Link link = make_sockets();
       set_timeout(link.in, SO_RCVTIMEO);
       return fails(recv(link.in.fd, Bytes(1).data(), 1, 0), EAGAIN);
     }},
    {"send, SO_SNDTIMEO", [] {
       const Link link = make_sockets();
       set_timeout(link.out, SO_SNDTIMEO);
       const auto send_long = [&] { return send(link.out.fd, pattern().data(), kLong, 0); };
       return send_long() > 0 && fails(send_long(), EAGAIN);
     }},
    {"accept", [] {
       const Listener listener(AF_INET);
       const Descriptor client(socket(AF_INET, SOCK_STREAM, 0));
       const std::jthread connector = later([&] { return listener.connect(client); });
       return Descriptor(accept(listener.socket.fd, nullptr, nullptr)).fd >= 0;
     }},
    {"accept, SO_RCVTIMEO", [] {
       const Listener listener(AF_INET);
       set_timeout(listener.socket, SO_RCVTIMEO);
       return fails(accept(listener.socket.fd, nullptr, nullptr), EAGAIN);
     }},
    {"connect, TCP, SO_SNDTIMEO", [] { return connect_times_out(AF_INET, EINPROGRESS); }},
    {"connect, Unix, SO_SNDTIMEO", [] { return connect_times_out(AF_UNIX, EAGAIN); }},
    {"std::mutex", [] { std::mutex mutex; return excludes([&](auto& body) { const std::scoped_lock lock(mutex); body(); }); }},
    {"std::call_once", [] { std::once_flag flag; return excludes([&](auto& body) { std::call_once(flag, body); }); }},
    {"flock", [] {
       const Descriptor file(memfd_create("lock", 0));
       return excludes([&](auto& body) {
         const Descriptor own(open(("/proc/self/fd/" + std::to_string(file.fd)).c_str(), O_RDWR));
         if (flock(own.fd, LOCK_EX) == 0) body();
       });
     }},
    {"sem_wait", [] {
       sem_t semaphore;
       sem_init(&semaphore, 0, 0);
       const std::jthread poster = later([&] { sem_post(&semaphore); });
       return sem_wait(&semaphore) == 0;
     }},
    {"system", [] { const int status = system("sleep 0.004; exit 3"); return WEXITSTATUS(status) == 3; }},  // NOLINT(cert-env33-c)
    {"waitid", [] {
       const pid_t child = fork();
       if (child == 0) _exit(usleep(kMillis * 1000) + 3);
       siginfo_t info{};
       return waitid(P_PID, static_cast<id_t>(child), &info, WEXITED) == 0 && info.si_status == 3;
     }},
    {"open, a FIFO", [] {
       const std::string path = std::filesystem::temp_directory_path() / ("weft-fifo-" + std::to_string(getpid()));
       mkfifo(path.c_str(), 0600);
       const std::jthread writer = later([&] { close(open(path.c_str(), O_WRONLY)); });
       return Descriptor(open(path.c_str(), O_RDONLY)).fd >= 0 && unlink(path.c_str()) == 0;
     }},
    {"pause", [] { return waits_for_host(pause); }},
    {"sigsuspend", [] { return waits_for_host([] { const sigset_t mask = only(SIGUSR2); return sigsuspend(&mask); }); }},
    {"poll, ended by the host", [] { return waits_for_host([] { return poll(nullptr, 0, 1'000'000); }); }},
    {"read, ended by the host", [] {
       const Link link = make_pipe();
       return waits_for_host([&] { return static_cast<int>(read(link.in.fd, Bytes(1).data(), 1)); });
     }},
};
// clang-format on

// Runs every call `rounds` times under each kind of storm, and reports how many of them went wrong.
void run_calls(int rounds, std::chrono::microseconds interval,
               const std::function<void(const std::string& name, int wrong)>& report) {
  for (const bool finishes : {false, true}) {
    for (const bool asks_proc : {false, true}) {
      base::install_interrupt_handler(finishes ? finish_interrupted_call : ignore_interrupt);
      const Storm storm(asks_proc ? base::interrupt_thread : base::interrupt_running_thread, interval);
      for (const Calls* calls : {&kTimedCalls, &kOtherCalls}) {
        for (const auto& [name, call] : *calls) {
          int wrong = 0;
          for (int round = 0; round < rounds; ++round) wrong += (calls == &kTimedCalls ? lasts(call) : call()) ? 0 : 1;
          report(name + (finishes ? "; finished" : "; ignored") + (asks_proc ? "; with /proc" : "; without /proc"),
                 wrong);
        }
      }
    }
  }
}

TEST_CASE("interrupts cut no call short") {
  interrupts_handled = 0;
  run_calls(2, std::chrono::microseconds(200), [](const std::string& name, int wrong) {
    INFO(name);
    CHECK(wrong == 0);
  });
  CHECK(interrupts_handled > 0);
}

// The measurement that docs/signals.md quotes.
TEST_CASE("what slips through a storm", "[.storm]") {
  constexpr int kRounds = 50;
  int calls = 0;
  int slipped = 0;
  interrupts_handled = 0;
  run_calls(kRounds, std::chrono::microseconds(1), [&](const std::string& name, int wrong) {
    if (wrong > 0) WARN(name << ": " << wrong << " of " << kRounds);
    calls += kRounds;
    slipped += wrong;
  });
  WARN(slipped << " of " << calls << " calls went wrong, under " << interrupts_handled << " interrupts");
  CHECK(slipped == 0);
}

}  // namespace
}  // namespace weft::test
