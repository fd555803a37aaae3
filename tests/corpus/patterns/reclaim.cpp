// reclaim_leaks() depends on the compiler's unwind tables, so its tests are built in the same ways as the corpus.
#include <fcntl.h>

#include <atomic>
#include <exception>
#include <iostream>
#include <string_view>

#include "tests/corpus/patterns/corpus.hpp"
#include "tests/support/scenario.hpp"

namespace weft::corpus {
namespace {

using test::expect;

std::atomic<std::size_t> destroyed{0};

struct Witness {
  ~Witness() { destroyed += std::uncaught_exceptions(); }
};

void leak() { Chan<int>().recv(); }

// Requires `body` to leave just so many leaks, and reclaims.
LeakReport reclaim_after(std::size_t leaks, void (*body)(), int line = __builtin_LINE()) {
  expect(check_leaks([body] { go(body); }, kPatient).leaked == leaks, line);
  LeakReport report = reclaim_leaks(kPatient);
  if (!report.empty()) std::cout << report << std::flush;
  expect(report.retracted == 0, line);
  return report;
}

void reclaims_all(std::size_t leaks, void (*body)(), int line = __builtin_LINE()) {
  const LeakReport report = reclaim_after(leaks, body, line);
  expect(report.reclaimed == leaks && report.empty() && num_goroutine() == 0, line);
}

bool is_left(const LeakReport& report, std::string_view why) {
  for (const LeakFinding& finding : report.findings) {
    if (finding.left_because.find(why) != std::string::npos) return true;
  }
  return false;
}

SCENARIO(reclaims_every_kind_of_wait) {
  reclaims_all(11, [] {
    const auto start = [](void (*wait)()) {
      go([wait] {
        const Witness witness;
        wait();
      });
    };
    start(leak);
    start([] { Chan<int>().send(1); });
    start([] { Chan<int>::nil().recv(); });
    start([] { select(); });
    start([] { select(on_recv(Chan<int>()), on_send(Chan<int>(), 1)); });
    start([] {
      for (const int value : Chan<int>()) expect(value == -1);
    });
    start([] { Semaphore(1).acquire(2); });
    start([] {
      Semaphore places(1);
      places.acquire();
      places.acquire();
    });
    start([] {
      WaitGroup group;
      group.add(1);
      group.wait();
    });
    start([] {
      Mutex mutex;
      std::unique_lock lock(mutex);
      const Defer check([&] { expect(lock.owns_lock()); });
      Cond().wait(lock);
    });
    start([] {
      try {
        leak();
      } catch (const std::exception&) {
        expect(false);
      }
    });
  });
  expect(destroyed == 11);
}

SCENARIO(reclaiming_closes_descriptors) {
  static int descriptor = open("/dev/null", O_RDONLY | O_CLOEXEC);
  expect(descriptor >= 0);
  reclaims_all(1, [] {
    const Defer closer([] { close(descriptor); });
    leak();
  });
  expect(fcntl(descriptor, F_GETFD) == -1);
}

SCENARIO(reclaiming_leaves_locks_and_channels_usable) {
  static Mutex mutex;
  static RWMutex table;
  static Receiver<int> feed;
  reclaims_all(6, [] {
    const std::lock_guard lock(mutex);
    const std::shared_lock reading(table);
    go([] { const std::lock_guard second(mutex); });
    for (int i = 0; i < 2; ++i) go([] { const std::lock_guard writing(table); });
    go([] {
      await_writer(table);
      const std::shared_lock behind(table);
    });
    feed = Chan<int>();
    go([] { feed.recv(); });
    leak();
  });
  expect(!feed.try_recv());
  test::in_goroutines(4, [](int /*number*/) {
    for (int i = 0; i < 50; ++i) {
      const std::scoped_lock both(mutex, table);
      yield();
    }
  });
  expect(table.try_lock_shared());
}

SCENARIO(reclaims_children_before_the_frames_that_they_use) {
  reclaims_all(4, [] {
    const Defer check([] { expect(destroyed == 3); });
    WaitGroup group;
    const Chan<int> results;
    for (int i = 0; i < 3; ++i) {
      group.go([&] {
        const Witness witness;
        results.send(1);
      });
    }
    group.wait();
    expect(false);
  });
}

SCENARIO(reclaims_an_err_group_and_an_iterator) {
  const LeakReport report = reclaim_after(3, [] {
    Pull<int> numbers = pull<int>([](const Yield<int>& yield) { yield(1); });
    numbers.next();
    ErrGroup group;
    group.go(leak);
    group.wait();
    expect(false);
  });
  expect(report.reclaimed == 2 && report.empty());
  test::sleep_until([] { return num_goroutine() == 0; });
}

SCENARIO(leaves_what_cannot_be_unwound) {
  const LeakReport report = reclaim_after(4, [] {
    go([]() noexcept { leak(); });  // NOLINT(bugprone-exception-escape)
    go([] { const Defer blocks([] { leak(); }); });
    go([] {
      try {
        const Witness witness;
        leak();
      } catch (...) {
        expect(false);
      }
    });
    go([]() noexcept {  // NOLINT(bugprone-exception-escape): GCC's tables do not show that this one is noexcept
      try {
        leak();
      } catch (const std::exception&) {
        expect(false);
      }
    });
  });
  expect(report.reclaimed == 0 && report.leaked == 4 && destroyed == 0 && is_left(report, "catch (...)"));
  for (const LeakFinding& finding : report.findings) expect(!finding.left_because.empty());
  expect(reclaim_leaks(kPatient).leaked == 4);
}

SCENARIO(survives_a_destructor_that_throws) {
  const LeakReport report = reclaim_after(1, [] {
    const Defer throws(fail);
    leak();
  });
  expect(report.reclaimed == 0 && report.leaked == 1 && is_left(report, "part of the way"));
}

SCENARIO(leaves_frames_that_others_point_into) {
  static int* volatile lent = nullptr;
  static Mutex mutex;
  const LeakReport report = reclaim_after(3, [] {
    go([] {
      int value = 7;
      lent = &value;
      const std::lock_guard first(mutex);
      const std::lock_guard second(mutex);
    });
    const Witness witness;
    const Chan<int> results;
    go([&]() noexcept { results.send(1); });  // NOLINT(bugprone-exception-escape)
    leak();
  });
  expect(report.reclaimed == 0 && report.leaked == 3 && is_left(report, "point into its frames"));
  expect(*lent == 7 && destroyed == 0);
}

SCENARIO(a_leak_that_a_destructor_wakes_runs_on) {
  static std::atomic<bool> has_run{false};
  const LeakReport report = reclaim_after(2, [] {
    const Chan<int> quit;
    const Defer stop([&] { quit.close(); });
    go([quit] {
      try {
        quit.recv();
        has_run = true;
      } catch (...) {
        expect(false);
      }
    });
    leak();
  });
  expect(report.reclaimed == 1 && report.empty());
  test::sleep_until([] { return has_run.load(); });
}

SCENARIO(leaves_suspects_and_ignored_leaks) {
  static const Chan<int> live;
  go([] { live.recv(); });
  expect(check_leaks([] { go([] { leak(); }); }, kPatient).leaked == 1);
  expect(reclaim_leaks({.ignore = {"corpus::leak"}}).reclaimed == 0);
  expect(reclaim_leaks(kPatient).reclaimed == 1);
  live.send(1);
}

}  // namespace
}  // namespace weft::corpus
