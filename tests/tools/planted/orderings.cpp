// Two goroutines write one variable, with and without something that orders them.
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <shared_mutex>
#include <string>
#include <thread>

#include "tests/support/scenario.hpp"
#include "tests/tools/planted/scenarios.hpp"

// Reports name them.
int planted_plain, planted_sleep, planted_readers, planted_senders, planted_receivers, planted_buffer, planted_polls,
    planted_blocking, planted_allocation, planted_two_locks;
weft::Ptr<int> planted_pointer;

namespace weft::test {
namespace {

using namespace std::chrono_literals;
using Step = FunctionRef<void()>;

[[gnu::noinline]] void touch(int& variable) { ++variable; }

// Neither the sleep nor the start orders one side before the other.
void together(Step early, Step late) {
  in_goroutines(2, [&](int side) {
    if (side == 0) return early();
    sleep(2ms);
    late();
  });
}

// `signal` must be ordered before the return of `await`, whichever is called first.
template <class Link, class Signal, class Await>
void expect_edge(Link make_link, Signal signal, Await await) {
  for (const bool is_awaited_first : {false, true}) {
    auto link = make_link();
    int variable = 0;
    const auto before = [&] {
      touch(variable);
      signal(link);
    };
    const auto after = [&] {
      await(link);
      touch(variable);
    };
    is_awaited_first ? together(after, before) : together(before, after);
  }
}

template <class T>
T fresh() {
  return T();
}

// Many take turns under a lock, and some find it held.
void expect_exclusion(Step lock, Step unlock) {
  int variable = 0;
  in_goroutines(4, [&](int /*number*/) {
    for (int i = 0; i < 20; ++i) {
      lock();
      touch(variable);
      if (i % 3 == 0) yield();
      unlock();
      yield();
    }
  });
}

void order_by_channels() {
  using Text = Chan<std::string>;
  const auto send = [](const Text& channel) { channel.send(std::string(40, 'x')); };
  const auto receive = [](const Text& channel) { channel.recv(); };
  const auto select_send = [](const Text& channel) { select(on_send(channel, std::string()), on_recv(Text())); };
  const auto select_receive = [](const Text& channel) { select(on_recv(channel), on_recv(Text())); };
  const auto close = [](const Text& channel) { channel.close(); };
  for (const std::size_t capacity : {0, 2}) {
    const auto make_text = [capacity] { return Text(capacity); };
    expect_edge(make_text, send, receive);
    expect_edge(make_text, select_send, select_receive);
    expect_edge(make_text, close, receive);
    expect_edge(make_text, close, select_receive);
  }
  expect_edge(fresh<Text>, receive, send);
  const Text place(1);
  expect_exclusion([&] { send(place); }, [&] { receive(place); });
}

void order_by_locks() {
  Mutex mutex;
  expect_exclusion([&] { mutex.lock(); }, [&] { mutex.unlock(); });
  Semaphore semaphore(1);
  expect_exclusion([&] { semaphore.acquire(); }, [&] { semaphore.release(); });
  RWMutex shared;
  int variable = 0;
  in_goroutines(4, [&](int number) {
    for (int i = 0; i < 100; ++i) {
      if (number % 2 == 0 && i % 40 == 0) {
        const std::unique_lock lock(shared);
        touch(variable);
        yield();
      } else {
        const std::shared_lock lock(shared);
        expect(variable >= 0);
        yield();
      }
    }
  });
  for (const bool is_slow : {false, true}) {
    Once once;
    const auto use = [&] {
      once.call([&] {
        if (is_slow) sleep(4ms);
        touch(variable);
      });
      expect(variable > 0);
    };
    together(use, use);
  }
  Cond changed;
  const int before = variable;
  together(
      [&] {
        std::unique_lock lock(mutex);
        changed.wait(lock, [&] { return variable != before; });
      },
      [&] {
        const std::lock_guard lock(mutex);
        touch(variable);
        changed.notify_one();
      });
}

void order_by_handing_over() {
  const auto poll = [](auto is_ready) { sleep_until(is_ready); };
  expect_edge(
      fresh<AtomicPtr<int>>, [](auto& slot) { slot = make<int>(); },
      [&](auto& slot) { poll([&] { return slot.load() != nullptr; }); });
  expect_edge(
      fresh<Pool<int>>, [](auto& pool) { pool.put(make<int>()); },
      [&](auto& pool) { poll([&] { return pool.try_get() != nullptr; }); });
  const auto make_context = [] { return with_cancel(Context()); };
  const auto cancel = [](auto& pair) { pair.second(); };
  expect_edge(make_context, cancel, [](auto& pair) { with_cancel(pair.first).first.done().recv(); });
  expect_edge(make_context, cancel, [&](auto& pair) { poll([&] { return static_cast<bool>(pair.first.err()); }); });
  expect_edge([] { return Timer(1h); }, [](auto& timer) { timer.reset(1ms); },
              [](auto& timer) { timer.chan().recv(); });
  const auto make_sockets = [] {
    std::array<int, 2> ends{};
    expect(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0);
    return std::pair(net::Conn::adopt(ends[0]), net::Conn::adopt(ends[1]));
  };
  expect_edge(
      make_sockets, [](auto& ends) { ends.first.write("x"); },
      [](auto& ends) {
        std::array<char, 1> byte{};
        expect(ends.second.read(byte) == 1);
      });
}

struct Toucher {
  explicit Toucher(int& variable) : variable(variable) {}
  ~Toucher() { touch(variable); }
  int& variable;
};

// Each of these runs a function somewhere else, after what came before and before what comes next.
void order_by_calls() {
  int variable = 0;
  const Chan<Unit> done;
  const auto step = [&] { touch(variable); };
  const auto step_and_tell = [&] {
    step();
    done.send({});
  };
  step();
  run(step);
  blocking(step);
  synctest::run([&] {
    go(step);
    synctest::wait();
    go(step);
  });
  step();
  after_func(1ms, step_and_tell);
  done.recv();
  after_func(with_timeout(Context(), 1ms).first, step_and_tell);
  done.recv();
  ErrGroup group;
  group.set_limit(1);
  for (int i = 0; i < 3; ++i) group.go(step);
  group.wait();
  for (const int value : pull<int>([&](const Yield<int>& yield) {
         for (int i = 0; i < 3 && yield(i); ++i) step();
       })) {
    variable += value;
  }
  step();
  std::thread thread(step_and_tell);
  done.recv();
  step();
  blocking([&] { thread.join(); });
  static int last_used = 0;
  go([] { touch(make<Toucher>(last_used)->variable); });
  sleep(2ms);
  collect();
}

// Stacks, records, slots and threads all pass from one goroutine to another that knows nothing of it.
void reuse_memory() {
  static thread_local int per_thread = 0;
  for (int round = 0; round < 3; ++round) {
    in_goroutines(120, [](int number) {
      int local = 0;
      touch(local);
      errno = number;
      touch(per_thread);
      blocking([] { touch(*std::array<int, 2>().data()); });
      for (int i = 0; i < 50; ++i) touch(*make<int>());
      touch(make_array<int>(10'000)[0]);
      if (number % 50 == 0) collect();
    });
  }
}

// The tool does not see the second descriptor made, as with the one that std::filesystem lists a directory through.
void reuse_descriptor() {
  together([] { net::listen("tcp", "127.0.0.1:0").close(); },
           [] { expect(close(static_cast<int>(syscall(SYS_dup, STDERR_FILENO))) == 0); });
}

}  // namespace

void use_every_ordering() {
  for (void (*part)() :
       {order_by_channels, order_by_locks, order_by_handing_over, order_by_calls, reuse_memory, reuse_descriptor})
    run(part);
}

// Each race has lambdas of its own, since the tool reports a pair of stacks only once.
void race_in_many_ways() {
  run([] {
    in_goroutines(2, [](int /*number*/) { touch(planted_plain); });
    together([] { touch(planted_sleep); }, [] { touch(planted_sleep); });
    const auto twice = [](auto body) { together(body, body); };
    twice([] { blocking([] { touch(planted_blocking); }); });
    twice([] {
      make_array<int>(100'000);
      touch(planted_allocation);
      make_array<int>(100'000);
    });
    twice([] {
      Mutex own;
      const std::lock_guard lock(own);
      touch(planted_two_locks);
    });
    RWMutex shared;
    twice([&] {
      const std::shared_lock lock(shared);
      touch(planted_readers);
    });
    const Chan<int> channel(8);
    twice([&] {
      channel.send(0);
      touch(planted_senders);
      channel.send(0);
    });
    twice([&] {
      channel.recv();
      touch(planted_receivers);
      channel.recv();
    });
    channel.send(0);
    together(
        [&] {
          touch(planted_buffer);
          channel.recv();
        },
        [&] {
          channel.send(0);
          touch(planted_buffer);
        });
    const Chan<int> silent;
    twice([&] {
      silent.try_recv();
      touch(planted_polls);
      silent.try_recv();
    });
    planted_pointer = make<int>();
    twice([] { planted_pointer = make<int>(); });
  });
}

}  // namespace weft::test
