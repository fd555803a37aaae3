// Ways for a process to end, and some that only look like one.
#include <err.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <mutex>
#include <stdexcept>
#include <thread>

#include "base/fatal.hpp"
#include "rt/debug/snapshot.hpp"
#include "rt/process/exit.hpp"
#include "tests/support/scenario.hpp"

using namespace std::chrono_literals;
using namespace weft;
using namespace weft::test;

std::atomic<bool> never;
std::atomic<bool> is_spinning;
int* volatile nowhere = nullptr;
void (*volatile no_function)() = nullptr;

[[gnu::noinline]] void wait_for_ever() {
  Chan<int>(0).recv();
  say("woken\n");
}

[[gnu::noinline]] void spin_for_ever() {
  is_spinning = true;
  spin_until(never);
  say("stopped\n");
}

[[gnu::noinline]] __attribute__((no_sanitize("null"))) void write_nowhere() { *nowhere = 1; }
[[gnu::noinline]] void throw_error() { throw std::runtime_error("out of\ncheese"); }

template <std::size_t kFrameBytes>
[[gnu::noinline]] int recurse(void (*step)()) {
  std::array<volatile char, kFrameBytes> frame;
  frame[0] = 1;
  step();
  return never ? 0 : recurse<kFrameBytes>(step) + frame[0];
}

// Beside one goroutine that waits and one that runs.
[[gnu::noinline]] void launch(void (*failure)()) {
  go(wait_for_ever);
  go(spin_for_ever);
  sleep_until([] {
    const rt::Census census;
    return is_spinning &&
           std::ranges::count(census.goroutines(), rt::WaitReason::kChanReceive, &rt::Snapshot::reason) == 1;
  });
  go([failure] {
    std::printf("%lu", goroutine_id());
    expect(std::fflush(stdout) == 0);
    failure();
    say(" survived");
    std::exit(0);
  });
  sleep(1h);
}

template <auto kFailure>
void fail() {
  run([] { launch(kFailure); });
}

void handle(int signal, void (*handler)(int)) { expect(std::signal(signal, handler) != SIG_ERR); }

void mend_fault() {
  nowhere = static_cast<int*>(mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  handle(SIGSEGV, [](int) { mprotect(nowhere, 1, PROT_WRITE); });
  fail<write_nowhere>();
}

void give_up_on_fault() {
  handle(SIGSEGV, [](int) {
    say(" host");
    handle(SIGSEGV, SIG_DFL);
  });
  fail<write_nowhere>();
}

template <int kSignal>
void host_signal() {
  handle(kSignal, [](int) { say(" host"); });
  fail<[] { expect(raise(kSignal) == 0); }>();
}

void host_terminate() {
  std::set_terminate([] {
    say(" host");
    std::abort();
  });
  fail<throw_error>();
}

void quit() {
  handle(SIGQUIT, SIG_DFL);  // A shell's background jobs ignore it.
  fail<[] {
    kill(getpid(), SIGQUIT);
    sleep(1h);
  }>();
}

template <auto kFailure>
void fail_on_thread() {
  run([] {});
  std::thread(kFailure).join();
}

void exhaust_mappings() {
  run([] {});
  // Alternating protections keep the kernel from merging them.
  for (int i = 0; mmap(nullptr, 1, i % 2, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED; ++i) {
  }
  go(StackSize{1 << 20}, [] {});
  sleep(10s);
}

void deadlock() {
  go(wait_for_ever);
  run([] {
    const Chan<int> ready(0);
    go([ready] { ready.send(1); });
    select(on_recv(ready), on_recv(after(1h)));  // leaves a cancelled timer
    wait_for_ever();
  });
}

void deadlock_of_threads() {
  std::thread(wait_for_ever).detach();
  wait_for_ever();
}

// Each keeps all goroutines asleep for long enough to be looked at.
void false_alarms() {
  static constexpr auto kNap = [] { usleep(60'000); };
  const Chan<int> wake(0);
  const auto await = [&](auto waker) {
    waker();
    run([&] { wake.recv(); });
  };
  const auto after_doing = [&](void (*delay)()) {
    return [=] {
      delay();
      wake.send(1);
    };
  };
  await([&] { go(after_doing([] { sleep(60ms); })); });
  await([&] { go(after_doing(kNap)); });
  await([&] { go(after_doing([] { blocking(kNap); })); });
  await([&] { std::thread(after_doing(kNap)).detach(); });
  await([&] { std::thread(after_doing([] { sleep(60ms); })).detach(); });
  await([&] { after_func(60ms, [wake] { wake.send(1); }); });
  struct Owner {
    explicit Owner(Chan<int> wake) : wake(std::move(wake)) {}
    ~Owner() { wake.send(1); }
    Chan<int> wake;
  };
  await([&] { make<Owner>(wake); });
}

void at_exit(void (*handler)()) { expect(std::atexit(handler) == 0); }

void exit_awaits_goroutine() {
  static const Chan<int> quit(0);
  static WaitGroup worker;
  worker.go([] { quit.recv(); });
  at_exit([] {
    quit.close();
    worker.wait();
    say("finished");
  });
}

void exit_runs_goroutine() {
  run([] {});
  at_exit([] { run([] { say("finished"); }); });
}

void exit_awaits_lock() {
  static std::mutex mutex;
  static std::atomic<bool> is_exiting;
  run([] {
    const Chan<int> locked(1);
    go([locked] {
      const std::lock_guard lock(mutex);
      locked.close();
      sleep_until([] { return is_exiting.load(); });
    });
    locked.recv();
  });
  at_exit([] {
    is_exiting = true;
    const std::lock_guard lock(mutex);
    say("finished");
  });
}

// The lock's holder needs only time, as one does that the kernel has set aside.
void exit_awaits_busy_thread() {
  static std::mutex mutex;
  static std::atomic<bool> is_locked;
  static std::atomic<bool> is_exiting;
  go([] {
    blocking([] {
      const std::lock_guard lock(mutex);
      for (is_locked = true; !is_exiting;) {
      }
      for (const Time until = now() + 150ms; now() < until;) {
      }
    });
  });
  go([] {
    for (;; sleep(1ms)) expect(!is_exiting);
  });
  while (!is_locked) usleep(100);
  at_exit([] {
    is_exiting = true;
    const std::lock_guard lock(mutex);
    say("finished");
  });
}

void strand_task() {
  WaitGroup group;
  group.go([] { sleep(1h); });
}

void exit_with_tasks() {
  static WaitGroup group;
  group.go([] { sleep(1h); });
  WaitGroup().add(1);
}

void exit_hook() {
  run([] {});
  at_exit([] { say("destructor"); });
  rt::before_exit([] { run([] { say("hook "); }); });
}

void exit_within_libc() {
  static std::atomic<int> turns;
  at_exit([] {
    const int before = turns;
    usleep(20'000);
    say(turns == before ? "stopped" : "running");
  });
  go([] {
    for (;;) ++turns;
  });
  run([] { errx(7, "leaving"); });
}

void exit_from_signal_handler() {
  handle(SIGTERM, [](int) { std::exit(7); });
  fail<[] { expect(raise(SIGTERM) == 0); }>();
}

// Looks at a channel whenever it is moved.
struct Nosy {
  explicit Nosy(Chan<Nosy> looked_at) : channel(std::move(looked_at)) {}
  Nosy(Nosy&& other) noexcept : channel(other.channel) { channel.recv(); }  // NOLINT(*-move-constructor-init)

  Chan<Nosy> channel;
};

template <bool kSelects>
void move_into_own_channel() {
  const Chan<Nosy> closed;
  closed.close();
  const Chan<Nosy> channel(2);
  channel.send(Nosy(closed));
  say("another channel is fine");
  kSelects ? run([&] { select(on_send(channel, Nosy(channel))); }) : channel.send(Nosy(channel));
}

int main(int argc, char** argv) {
  return run_scenario(argc, argv,
                      {{"null", fail<write_nowhere>},
                       {"null call", fail<[] {
                          no_function();
                          say("");
                        }>},
                       {"null in blocking", fail<[] { blocking(write_nowhere); }>},
                       {"abort", fail<[] { std::abort(); }>},
                       {"throw", fail<throw_error>},
                       {"throw int", fail<[] { throw 1; }>},
                       {"fatal", fail<[] { base::fatal("no {}", "luck"); }>},
                       {"quit", quit},
                       {"overflow", fail<[] { recurse<64>([] {}); }>},
                       {"overflow by a huge frame", fail<[] { recurse<(8 << 20)>([] {}); }>},
                       {"overflow in the runtime", fail<[] { recurse<8>([] { run([] {}); }); }>},
                       {"mappings", exhaust_mappings},
                       {"mend", mend_fault},
                       {"give up", give_up_on_fault},
                       {"host SIGURG", host_signal<SIGURG>},
                       {"host SIGQUIT", host_signal<SIGQUIT>},
                       {"host terminate", host_terminate},
                       {"null on a thread", fail_on_thread<write_nowhere>},
                       {"throw on a thread", fail_on_thread<throw_error>},
                       {"deadlock", deadlock},
                       {"deadlock of threads", deadlock_of_threads},
                       {"send moves into its channel", move_into_own_channel<false>},
                       {"select moves into its channel", move_into_own_channel<true>},
                       {"false alarms", false_alarms},
                       {"exit awaits a goroutine", exit_awaits_goroutine},
                       {"exit runs a goroutine", exit_runs_goroutine},
                       {"exit awaits a lock", exit_awaits_lock},
                       {"exit awaits nothing",
                        [] {
                          run([] {});
                          at_exit(wait_for_ever);
                        }},
                       {"exit awaits a busy thread", exit_awaits_busy_thread},
                       {"strand a task", strand_task},
                       {"exit with tasks", exit_with_tasks},
                       {"exit hook", exit_hook},
                       {"exit within libc", exit_within_libc},
                       {"exit from a handler", exit_from_signal_handler}});
}
