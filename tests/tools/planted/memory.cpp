#include <sys/socket.h>

#include <array>
#include <climits>
#include <memory>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "tests/support/scenario.hpp"
#include "tests/tools/planted/scenarios.hpp"

namespace weft::test {
namespace {

using namespace std::chrono_literals;

// Hides a value from the optimiser.
template <class T>
T opaque(T value) {
  asm volatile("" : "+r"(value) : : "memory");
  return value;
}

struct Link {
  Ptr<Link> next;
  std::optional<int> padded;  // with bytes that are never written
  std::string text;
};

[[gnu::noinline]] void throw_from_depth(int depth) {
  std::array<char, 100> frame{};
  if (opaque(frame.data())[0] == depth) throw std::runtime_error("thrown");
  throw_from_depth(depth - 1);
  opaque(frame.data());
}

[[gnu::noinline]] int planted_read(const int* place) { return *opaque(place); }
[[gnu::noinline]] void planted_write(int* place) { *opaque(place) = 1; }
[[gnu::noinline]] int planted_sum(int number) { return number + opaque(INT_MAX); }
[[gnu::noinline]] void planted_loss() { opaque(new std::array<char, 4321>()); }

}  // namespace

void use_memory_well() {
  in_goroutines(8, [](int /*number*/) {
    // Only a plain pointer, in a local that a fake frame would take, keeps this alive.
    struct {
      const int* kept;
    } local{run([] { return make<int>(7).get(); })};
    opaque(&local);
    Ptr<Link> list;
    for (int i = 0; i < 2000; ++i) {
      list = make<Link>(i % 100 == 0 ? nullptr : list, std::optional<int>(), std::string(40, 'x'));
      if (i % 500 != 0) continue;
      try {
        throw_from_depth(20);
      } catch (const std::runtime_error&) {
        collect();
      }
    }
    expect(*local.kept == 7);
  });
}

// With one P, each of these must be made to give way.
void stop_goroutines_anywhere() {
  static std::atomic<bool> is_over{false};
  static std::mutex held;
  std::array<int, 2> ends{};
  expect(pipe(ends.data()) == 0);
  std::unique_lock lock(held);
  WaitGroup all;
  all.go([] { spin_until(is_over); });
  all.go([] {
    while (!is_over) opaque(std::vector<int>(100).data());
  });
  all.go([] { const std::lock_guard inner(held); });
  all.go([] { expect(usleep(100'000) == 0); });
  all.go([&] {
    char byte = 0;
    expect(read(ends[0], &byte, 1) == 1);
  });
  run([] {
    for (int i = 0; i < 3; ++i) {
      sleep(1ms);
      collect();
    }
  });
  is_over = true;
  lock.unlock();
  expect(write(ends[1], "x", 1) == 1);
  all.wait();

  // The process ends while these two are stopped in the signal's handler, one of them in its call.
  const Chan<Unit> started(2);
  go([started, end = ends[0]] {
    started.send({});
    char byte = 0;
    expect(read(end, &byte, 1) == 1);
  });
  go([started] {
    static const std::atomic<bool> never{false};
    started.send({});
    spin_until(never);
  });
  run([&] {
    for (int i = 0; i < 2; ++i) started.recv();
  });
}

void exit_with_owners() {
  const Chan<Unit> ready;
  go([ready] {
    const auto on_stack = std::make_unique<std::vector<int>>(100);
    const Ptr<Link> managed = make<Link>(nullptr, 0, std::string(100, 'x'));
    ready.send({});
    Chan<Unit>().recv();
    opaque(on_stack.get());
  });
  ready.recv();
}

void prove_a_leak() {
  const LeakReport report = check_leaks([] { go([] { Chan<int>().recv(); }); });
  std::printf("%zu proven, %zu suspected\n", report.leaked, report.suspects);
}

void use_collected_object() {
  std::vector<std::uintptr_t> hidden(100);
  run([&] {
    for (std::uintptr_t& word : hidden) word = ~reinterpret_cast<std::uintptr_t>(make<int>().get());
  });
  collect();
  run([&] {
    for (int i = 0; i < 10'000; ++i) opaque(make<int>().get());  // None of these may take their place.
    for (const std::uintptr_t word : hidden) opaque(planted_read(reinterpret_cast<int*>(~word)));  // NOLINT(*-to-ptr)
  });
}

void overflow_buffer() {
  run([] {
    std::array<int, 4> numbers{};
    yield();
    planted_write(numbers.data() + opaque(numbers.size()));
  });
}

void use_ended_goroutine() {
  set_max_procs(1);
  run([] {
    const int* const escaped = run([] {
      const int local = 0;
      return opaque(&local);
    });
    opaque(planted_read(escaped));
  });
}

void read_into_small_buffer() {
  std::array<int, 2> ends{};
  expect(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0);
  expect(write(ends[1], "123456789", 9) == 9);
  std::vector<char> buffer(8);
  run([&] { expect(net::Conn::adopt(ends[0]).read({buffer.data(), 9}) == 9); });
}

void overflow_integer() {
  run([] { opaque(planted_sum(1)); });
}

void lose_memory() {
  exit_with_owners();
  for (int i = 0; i < 10; ++i) run(planted_loss);
}

}  // namespace weft::test
