// Scenarios that need a process to themselves, to count its threads or to choose its settings.
#include <sched.h>

#include <array>
#include <cstdlib>
#include <string>

#include "base/signal/thread_state.hpp"
#include "rt/debug/snapshot.hpp"
#include "tests/support/scenario.hpp"

using namespace std::chrono_literals;
using namespace weft;
using namespace weft::test;

// Returns the number of threads while all were reading.
int read_empty_pipe(int readers, bool is_declared) {
  std::array<int, 2> ends{};
  expect(pipe(ends.data()) == 0);
  std::atomic<int> reading = 0;
  const auto read_byte = [&] {
    char byte = 0;
    ++reading;
    expect(read(ends[0], &byte, 1) == 1);
  };
  WaitGroup all;
  for (int i = 0; i < readers; ++i) all.go([&] { is_declared ? blocking(read_byte) : read_byte(); });
  sleep_until([&] { return reading == readers; });
  const int threads = run(&base::count_threads);
  expect(write(ends[1], std::string(readers, 'x').data(), readers) == readers);
  all.wait();
  return threads;
}

// Beside the readers' there are main, the two monitors, and at most a thread for each P.
template <bool kIsDeclared>
void pipe_readers() {
  for (int round = 0; round < 3; ++round) {
    const int threads = read_empty_pipe(40, kIsDeclared);
    expect(threads >= 43 && threads <= 43 + max_procs());
  }
}

void short_calls() {
  run([] {
    const pid_t thread = gettid();
    int stays = 0;
    for (int i = 0; i < 10'000; ++i) stays += blocking(gettid) == thread ? 1 : 0;
    expect(stays > 5'000 && base::count_threads() < 10);
  });
}

void thread_limit() {
  set_max_threads(20);
  read_empty_pipe(40, true);
}

// Each spinner stops once all have had a turn.
void take_turns(int spinners, void (*meanwhile)()) {
  std::atomic<int> started = 0;
  std::atomic<bool> is_over = false;
  in_goroutines(spinners + 1, [&](int i) {
    ++started;
    if (i != 0) return spin_until(is_over);
    sleep_until([&] { return started > spinners; });
    meanwhile();
    is_over = true;
  });
}

void fairness_near_limit() {
  set_max_threads(10);
  std::atomic<bool> is_over = false;
  WaitGroup all;
  for (int i = 0; i < 30; ++i) all.go([&] { spin_until(is_over); });
  sleep(300ms);
  expect(base::count_threads() <= 11);
  is_over = true;
  all.wait();
}

void without_signals() {
  std::atomic<bool> has_run = false;
  std::atomic<bool> is_over = false;
  go([&] {
    go([&] { has_run = true; });
    spin_until(is_over);
    while (!has_run) static_cast<void>(make<int>());
  });
  sleep(100ms);
  expect(!has_run);
  is_over = true;
  sleep_until([] { return num_goroutine() == 0; });
}

void endless_chain() {
  const Chan<int> ball(0);
  std::atomic<bool> is_over = false;
  in_goroutines(3, [&](int i) {
    if (i == 0) {
      while (!is_over) ball.send(1);
      ball.close();
    } else if (i == 1) {
      while (ball.recv()) {
      }
    } else {
      for (int turn = 0; turn < 3; ++turn) yield();
      is_over = true;
    }
  });
}

void locked_threads() {
  static std::atomic<pid_t> locked = 0;
  const Background others(4, [] {
    const pid_t before = locked;
    expect(gettid() != before || locked != before);
    yield();
  });
  const auto stays = [] {
    for (int i = 0; i < 10; ++i) {
      sleep(100us);
      yield();
      expect(blocking(gettid) == locked && gettid() == locked);
    }
  };
  run([&] {
    unlock_os_thread();  // does nothing
    lock_os_thread();
    locked = gettid();
    lock_os_thread();
    stays();
    unlock_os_thread();
    stays();
    locked = 0;
    unlock_os_thread();
  });
  const pid_t ended = run([] {
    lock_os_thread();
    return gettid();
  });
  sleep_until([&] { return access(("/proc/self/task/" + std::to_string(ended)).c_str(), F_OK) != 0; });
}

void resize_under_load() {
  const Background spinners(2, [] {});
  const Background sleepers(8, [] { sleep(50us); });
  const Background callers(2, [] { blocking(sched_yield); });
  const Background collector(1, collect);
  for (const int procs : {4, 1, 16, 2, 1, 8, 3}) {
    procs % 2 == 0 ? set_max_procs(procs) : run([=] { set_max_procs(procs); });
    expect(max_procs() == procs);
    in_goroutines(20, [](int) { static_cast<void>(make<int>()); });
  }
}

void pin_to_one_cpu() {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  expect(sched_setaffinity(0, sizeof one, &one) == 0);
}

void follow_affinity() {
  max_procs();
  pin_to_one_cpu();
  sleep_until([] { return max_procs() == 1; });
}

void keep_users_choice() {
  set_max_procs(3);
  pin_to_one_cpu();
  sleep(1200ms);
  expect(max_procs() == 3);
}

[[gnu::noinline]] void print_census() {
  const rt::Census census;
  rt::write_goroutines(&say, census.goroutines());
}

int main(int argc, char** argv) {
  return run_scenario(argc, argv,
                      {{"pipe readers", pipe_readers<true>},
                       {"raw pipe readers", pipe_readers<false>},
                       {"short calls", short_calls},
                       {"thread limit", thread_limit},
                       {"spinners", [] { take_turns(4, collect); }},
                       {"near the limit", fairness_near_limit},
                       {"no signals", without_signals},
                       {"chain", endless_chain},
                       {"locking", locked_threads},
                       {"resize", resize_under_load},
                       {"affinity", follow_affinity},
                       {"choice", keep_users_choice},
                       {"trace",
                        [] {
                          take_turns(1, [] {
                            lock_os_thread();
                            sleep(100ms);
                          });
                        }},
                       {"census", [] { take_turns(2, print_census); }}});
}
