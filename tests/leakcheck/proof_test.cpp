// What is proven, and what must never be.
#include <array>
#include <atomic>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "tests/leakcheck/shapes.hpp"
#include "tests/support/procs.hpp"

namespace weft::test {

using namespace std::chrono_literals;

namespace {

struct Box {
  Chan<int> channel;
};

struct Owner {
  Owner() = default;
  Owner(const Owner&) = delete;
  Owner& operator=(const Owner&) = delete;
  ~Owner() { quit.close(); }  // NOLINT(bugprone-exception-escape): it is closed only here

  Chan<int> quit;
};

// Waits on a channel in its own frame, after giving `publish` a pointer to that.
void wait_on_own_channel(const std::function<void(const Chan<int>*)>& publish) {
  go([publish] {
    const Chan<int> channel;
    publish(&channel);
    channel.recv();
  });
}

// To their own frames, in memory that is then freed and on the stacks of threads that then exit.
void leave_stale_pointers() {
  WaitGroup group;
  for (int i = 0; i < 5; ++i) {
    group.go([] {
      std::list<int> list(3);
      const std::function<void()> clear = [&list, also = &list, and_this = &list] { list = *also = *and_this = {}; };
      blocking([&] { std::thread(clear).join(); });
    });
  }
  group.wait();
}

// Pointers to where the first frames go, on more stacks than any P keeps at hand.
std::vector<const char*> point_into_used_stacks() {
  std::vector<const char*> pointers(400);
  WaitGroup started;
  WaitGroup ended;
  started.add(static_cast<int>(pointers.size()));
  for (const char*& pointer : pointers) {
    ended.go([&] {
      const std::array<char, 64> local{};
      pointer = local.data();
      started.done();
      started.wait();
    });
  }
  ended.wait();
  return pointers;
}

[[gnu::noinline]] void leak_with_large_frame() {
  go([] {
    const std::array<Chan<int>, 64> channels;
    channels[0].recv();
  });
}

std::atomic<const Chan<int>*> global_pointer;

}  // namespace

TEST_CASE("five senders with one value read leave four leaks, however the stacks were used before") {
  AT_SEVERAL_PROCS();
  for (int round = 0; round < 20; ++round) {
    run(leave_stale_pointers);
    require_leaks(0, leave_stale_pointers);
    require_leaks(4, five_senders);
  }
}

TEST_CASE("a go that has leaked once has its later leaks proven, outside any check and on a process's used stacks") {
  constexpr std::size_t kLeaks = 8;
  require_leaks(1, leak_with_large_frame);
  const std::vector stale = point_into_used_stacks();
  with_labels({{"leak", "again"}}, [] {
    for (std::size_t i = 0; i < kLeaks; ++i) leak_with_large_frame();
  });
  const auto count = [](bool only_proven) {
    std::size_t total = 0;
    for (const LeakFinding& finding : find_leaks({.suspect_after = 0s}).findings) {
      const bool is_ours = !finding.labels.empty() && finding.labels[0].second == "again";
      total += is_ours && (finding.is_proven() || !only_proven) ? finding.count : 0;
    }
    return total;
  };
  while (count(false) != kLeaks) yield();
  CHECK(count(true) == kLeaks);
}

TEST_CASE("each kind of wait is proven leaked once nothing can end it") {
  AT_SEVERAL_PROCS();
  SECTION("receive") {
    require_leaks(1, [] { go([channel = Chan<int>()] { channel.recv(); }); });
  }
  SECTION("the value being sent holds the channel") {
    struct Message {
      Ptr<Chan<Message>> reply;
    };
    require_leaks(1, [] {
      const Chan<Message> channel;
      go([channel] { channel.send({make<Chan<Message>>(channel)}); });
    });
  }
  SECTION("a full buffer") {
    require_leaks(1, [] {
      go([channel = Chan<std::string>(1)] {
        for (;;) channel.send("a value with a destructor");
      });
    });
  }
  SECTION("select, with few cases and with many") {
    require_leaks(2, [] {
      const Chan<int> a;
      const Chan<int> b;
      go([a, b] { select(on_recv(a), on_recv(b)); });
      go([a, b, c = Chan<int>()] { select(on_recv(a), on_recv(b), on_recv(a), on_recv(b), on_send(c, 1)); });
    });
  }
  SECTION("nil channels and an empty select") {
    const LeakReport report = require_leaks(3, [] {
      go([] { Chan<int>::nil().recv(); });
      go([] { Chan<int>::nil().send(1); });
      go([] { select(); });
    });
    CHECK(count_with(report, LeakCause::kNothingToWake) == 3);
  }
  SECTION("a WaitGroup in the heap") {
    LEAVE_OUT_IF(has_tsan(), << kToolKeepsAddress);
    require_leaks(1, [] {
      const auto group = make<WaitGroup>();
      group->add(1);
      go([group] { group->wait(); });
    });
  }
  SECTION("a WaitGroup and a channel that are shared by reference") {
    LEAVE_OUT_IF(has_tsan(), << kToolKeepsAddress);
    require_leaks(4, [] {
      go([] {
        const Chan<int> results;
        WaitGroup group;
        for (int i = 0; i < 3; ++i) group.go([&] { results.send(1); });
        group.wait();
      });
    });
  }
  SECTION("a Cond and a Semaphore") {
    LEAVE_OUT_IF(has_tsan(), << kToolKeepsAddress);
    require_leaks(2, [] {
      go([] {
        Mutex mutex;
        Cond cond;
        std::unique_lock lock(mutex);
        cond.wait(lock);
      });
      go([semaphore = make<Semaphore>(1)] {
        semaphore->acquire();
        semaphore->acquire();
      });
    });
  }
  SECTION("a stopped ticker") {
    require_leaks(1, [] {
      const Ticker ticker(1h);
      go([ticks = ticker.chan()] { ticks.recv(); });
      ticker.stop();
    });
  }
  SECTION("a pull iterator whose only holder has leaked") {
    require_leaks(2, [] {
      go([] {
        auto numbers = pull<int>([](const auto& give) {
          for (int i = 0; give(i);) ++i;
        });
        numbers.next();
        Chan<int>().recv();
      });
    });
  }
  SECTION("the body itself") {
    require_leaks(1, [] { Chan<int>().recv(); });
  }
  SECTION("an object with a destructor that only the leak holds") {
    require_leaks(1, [] { go([owner = make<Owner>()] { owner->quit.recv(); }); });
  }
  SECTION("a dead object with a destructor that turns out to wake nobody") {
    struct Request {
      std::string text;
      Chan<int> reply;
    };
    require_leaks(1, [] { go([reply = make<Request>()->reply] { reply.send(1); }); });
  }
}

TEST_CASE("a live goroutine that handed its thread to a new one hides no leak") {
  AT_SEVERAL_PROCS();
  const Chan<int> quit;
  constexpr std::size_t kPairs = 50;
  const LeakReport report = check_once_blocked(2 * kPairs, [&] {
    for (std::size_t i = 0; i < kPairs; ++i) {
      go([quit] {
        go([channel = Chan<int>()] { channel.send(1); });
        quit.recv();
      });
    }
  });
  INFO(report);
  CHECK(report.leaked == kPairs);
  quit.close();
}

TEST_CASE("holding only the receiving end, or only the context, wakes no receiver") {
  AT_SEVERAL_PROCS();
  Receiver<int> end;
  require_leaks(1, [&] {
    end = Chan<int>();
    go([&] { end.recv(); });
  });
  Context context;
  require_leaks(1, [&] {
    context = with_cancel(with_cancel(Context()).first).first;
    go([&] { context.done().recv(); });
  });
}

TEST_CASE("locks are proven stuck even while they are reachable") {
  AT_SEVERAL_PROCS();
  struct Locks {
    Mutex a;
    Mutex b;
    RWMutex shared;
    WaitGroup ready;
  };
  Locks& locks = *new Locks;  // Its waiters outlive the test.
  SECTION("a double lock") {
    const LeakReport report = require_leaks(1, [&] {
      go([&locks] {
        locks.a.lock();
        locks.a.lock();
      });
    });
    CHECK(count_with(report, LeakCause::kSelfLock) == 1);
  }
  SECTION("opposite orders") {
    const auto lock_both = [&locks](Mutex& first, Mutex& second) {
      go([&] {
        const std::lock_guard hold(first);
        locks.ready.done();
        locks.ready.wait();
        second.lock();
      });
    };
    const LeakReport report = require_leaks(2, [&] {
      locks.ready.add(2);
      lock_both(locks.a, locks.b);
      lock_both(locks.b, locks.a);
    });
    CHECK(count_with(report, LeakCause::kLockCycle) == 2);
  }
  SECTION("read, write, read") {
    require_leaks(2, [&] {
      go([&locks] {
        locks.shared.lock_shared();
        go([&locks] { locks.shared.lock(); });
        while (locks.shared.try_lock_shared()) {
          locks.shared.unlock_shared();
          yield();
        }
        locks.shared.lock_shared();
      });
    });
  }
  SECTION("a holder that has exited") {
    const LeakReport report = require_leaks(1, [&] {
      locks.a.lock();
      go([&locks] { locks.a.lock(); });
    });
    CHECK(count_with(report, LeakCause::kHolderExited) == 1);
  }
  SECTION("a holder that has leaked") {
    const LeakReport report = require_leaks(3, [&] {
      go([&locks] {
        const std::lock_guard hold(locks.a);
        for (int i = 0; i < 2; ++i) go([&locks] { locks.a.lock(); });
        Chan<int>().recv();
      });
    });
    CHECK(count_with(report, LeakCause::kHolderLeaked) == 2);
  }
}

TEST_CASE("a goroutine that can still be woken is never called leaked") {
  AT_SEVERAL_PROCS();
  const Chan<int> go_ahead;
  const auto open = [&] { go_ahead.close(); };
  SECTION("through a reference capture") {
    const auto start = [&] {
      wait_on_own_channel([&](const Chan<int>* channel) {
        go([&go_ahead, channel] {
          go_ahead.recv();
          channel->send(1);
        });
      });
    };
    require_wakeable(2, start, open);
  }
  SECTION("through a std::function") {
    const auto waker = std::make_unique<std::function<void()>>();
    const auto publish = [&](const Chan<int>* channel) { *waker = [channel] { channel->send(1); }; };
    require_wakeable(
        1, [&] { wait_on_own_channel(publish); }, [&] { (*waker)(); });
  }
  SECTION("through a std::thread") {
    std::thread thread;
    const auto publish = [&](const Chan<int>* channel) {
      thread = std::thread([&go_ahead, channel] {
        go_ahead.recv();
        channel->send(1);
      });
    };
    require_wakeable(
        1, [&] { wait_on_own_channel(publish); }, open);
    thread.join();
  }
  SECTION("through a call to blocking()") {
    const auto publish = [&](const Chan<int>* channel) {
      go([&go_ahead, hidden = ~reinterpret_cast<std::uintptr_t>(channel)] {
        blocking([&] {
          const auto* volatile pointer = reinterpret_cast<const Chan<int>*>(~hidden);
          go_ahead.send(0);
          go_ahead.recv();
          pointer->send(1);
        });
      });
    };
    const LeakCheck check;
    wait_on_own_channel(publish);
    go_ahead.recv();
    CHECK(check.report({.patience = 20ms}).leaked == 0);
    open();
    CHECK(check.report(kPatient).empty());
  }
  SECTION("through a raw pointer in a global") {
    const auto publish = [](const Chan<int>* channel) { global_pointer = channel; };
    require_wakeable(
        1, [&] { wait_on_own_channel(publish); }, [] { global_pointer.exchange(nullptr)->send(1); });
  }
  SECTION("through a raw pointer in a channel's buffer") {
    const Chan<const Chan<int>*> buffer(1);
    const auto publish = [&](const Chan<int>* channel) { buffer.send(channel); };
    require_wakeable(
        1, [&] { wait_on_own_channel(publish); }, [&] { (*buffer.recv())->send(1); });
  }
  SECTION("through a raw pointer to a managed object") {
    const auto raw = std::make_unique<Box*>();
    const auto start = [&] {
      const auto box = make<Box>();
      *raw = box.get();
      go([box] { box->channel.recv(); });
    };
    require_wakeable(1, start, [&] { std::exchange(*raw, nullptr)->channel.send(1); });
  }
  SECTION("through a Weak") {
    Weak<Box> weak;
    const auto start = [&] {
      const auto box = make<Box>();
      weak = box;
      go([box] { box->channel.recv(); });
    };
    require_wakeable(1, start, [&] { weak.lock()->channel.send(1); });
  }
  SECTION("through a timer that is reset") {
    const Timer timer(1h);
    timer.stop();
    require_wakeable(
        1, [&] { go([ticks = timer.chan()] { ticks.recv(); }); }, [&] { timer.reset(0s); });
  }
  SECTION("through a parent context") {
    const std::pair parent = with_cancel(Context());
    const auto start = [&] { go([child = with_cancel(parent.first).first] { child.done().recv(); }); };
    require_wakeable(1, start, parent.second);
  }
  SECTION("by the holder of its lock, who is waiting too") {
    const auto start = [&] {
      go([&go_ahead, mutex = make<Mutex>()] {
        const std::lock_guard hold(*mutex);
        go([mutex] { const std::lock_guard wait(*mutex); });
        go_ahead.recv();
      });
    };
    require_wakeable(2, start, open);
  }
  SECTION("by a deadline, or a function that a timer will call") {
    require_leaks(0, [] {
      const Chan<int> channel;
      go([] { select(on_recv(Chan<int>()), on_recv(after(30ms))); });
      go([channel] { channel.recv(); });
      after_func(30ms, [channel] { channel.close(); });
    });
  }
  SECTION("by the holder of its pull iterator") {
    Ptr<Pull<int>> numbers;
    const auto start = [&] {
      numbers = make<Pull<int>>(pull<int>([](const auto& give) { give(1); }));
      numbers->next();
    };
    require_wakeable(1, start, [&] { numbers->stop(); });
  }
  SECTION("by a destructor") {
    const LeakCheck check;
    run([] { go([quit = make<Owner>()->quit] { quit.recv(); }); });
    CHECK(check.report({.patience = 50ms}).leaked == 0);
  }
}

TEST_CASE("a raw pointer that keeps moving during the cycle is still found") {
  set_max_procs(4);
  struct Cell {
    std::atomic<const Chan<int>*> pointer;
    Ptr<Cell> next;
  };
  const auto cells = make_array<Cell>(20'000);
  std::atomic<bool> is_done = false;
  const LeakCheck check;
  wait_on_own_channel([&](const Chan<int>* channel) {
    cells[0].pointer = channel;
    go([&] {
      std::size_t at = 0;
      for (; !is_done; at = (at + 7919) % cells.size()) {
        cells[(at + 7919) % cells.size()].pointer = cells[at].pointer.exchange(nullptr);
      }
      cells[at].pointer.exchange(nullptr)->send(1);
    });
  });
  for (int i = 0; i < 20; ++i) CHECK(check.report({.patience = 0s}).leaked == 0);
  is_done = true;
  CHECK(check.report(kPatient).empty());
}

TEST_CASE("goroutines that wake and wait again during cycles are never called leaked") {
  AT_SEVERAL_PROCS();
  std::atomic<bool> is_done = false;
  const LeakCheck check;
  for (int i = 0; i < 4; ++i) {
    go([&, mutex = make<Mutex>()] {
      while (!is_done) {
        const Chan<int> channel;
        WaitGroup group;
        for (int j = 0; j < 3; ++j) {
          group.go([&] {
            const std::lock_guard hold(*mutex);
            channel.send(1);
          });
        }
        for (int j = 0; j < 3; ++j) channel.recv();
        group.wait();
      }
    });
  }
  for (int i = 0; i < 40; ++i) CHECK(check.report({.patience = 0s}).leaked == 0);
  is_done = true;
  CHECK(check.report(kPatient).empty());
}

TEST_CASE("what many leaks hold stays valid") {
  AT_SEVERAL_PROCS();
  constexpr int kLeaks = 1000;
  std::vector<std::uintptr_t> encoded(kLeaks);
  const Chan<int> results(kLeaks);
  require_leaks(kLeaks, [&] {
    for (int i = 0; i < kLeaks; ++i) {
      go([&, i, kept = make<int>(i)] {
        const Chan<int> channel;
        encoded[i] = ~reinterpret_cast<std::uintptr_t>(&channel);
        channel.recv();
        results.send(*kept);
      });
    }
  });
  for (int i = 0; i < 100 * kLeaks; ++i) make<int>(-1);
  std::thread([&] {
    for (int i = 0; i < kLeaks; ++i) {
      reinterpret_cast<const Chan<int>*>(~encoded[i])->send(1);
      encoded[i] = static_cast<std::uintptr_t>(results.recv().value_or(-1));
    }
  }).join();
  for (int i = 0; i < kLeaks; ++i) REQUIRE(encoded[i] == static_cast<std::uintptr_t>(i));
}

}  // namespace weft::test
