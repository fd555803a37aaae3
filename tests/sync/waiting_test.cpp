// Cond, Semaphore, WaitGroup and ErrGroup.
#include <deque>
#include <list>
#include <memory>

#include "tests/sync/actors.hpp"

namespace weft::test {
namespace {

using Catch::Matchers::ContainsSubstring;

struct Uncopyable {
  Uncopyable() = default;
  Uncopyable(const Uncopyable& /*other*/) { throw Panic("no copy"); }
  void operator()() const {}
};

}  // namespace

TEST_CASE("Cond wakes its waiters in order, and forgets a notification that finds none") {
  AT_SEVERAL_PROCS();
  Mutex mutex;
  auto cond = std::make_unique<Cond>();
  cond->notify_one();
  cond->notify_all();
  std::deque<Actor> waiters;
  for (int i = 0; i < 4; ++i) {
    waiters.emplace_back([&] {
      std::unique_lock lock(mutex);
      cond->wait(lock);
    });
    CHECK(waiters.back().settle() == "sync.Cond.Wait");
  }
  cond->notify_one();
  CHECK(waiters[0].settle() == "finished");
  CHECK(waiters[1].settle() == "sync.Cond.Wait");

  const std::lock_guard lock(mutex);
  cond->notify_all();
  cond.reset();
  for (std::size_t i = 1; i < 4; ++i) CHECK(waiters[i].settle() == "sync.Mutex.Lock");
}

TEST_CASE("Cond::wait needs the lock") {
  Mutex mutex;
  Cond cond;
  std::unique_lock lock(mutex, std::defer_lock);
  const auto wait = [&] { return panic_of([&] { cond.wait(lock); }); };
  CHECK_THAT(wait(), ContainsSubstring("not locked"));
  lock.lock();
  CHECK_THAT(run(wait), ContainsSubstring("another goroutine"));
  CHECK(lock.owns_lock());
}

TEST_CASE("a bounded queue on two Conds delivers everything") {
  AT_SEVERAL_PROCS();
  Mutex mutex;
  Cond has_room;
  Cond has_item;
  std::deque<unsigned> queue;
  std::uint64_t sent = 0;
  std::uint64_t received = 0;
  run_actors(8, [&](int index, std::mt19937& random) {
    const bool sends = index < 4;
    for (int i = 0; i < 1500; ++i) {
      std::unique_lock lock(mutex);
      (sends ? has_room : has_item).wait(lock, [&] { return queue.size() != (sends ? 3 : 0); });
      if (sends) {
        sent += queue.emplace_back(random());
      } else {
        received += queue.front();
        queue.pop_front();
      }
      if (random() % 2 == 0) lock.unlock();
      Cond& other = sends ? has_item : has_room;
      random() % 8 == 0 ? other.notify_all() : other.notify_one();
    }
  });
  CHECK(sent == received);
}

TEST_CASE("Semaphore refuses what cannot be") {
  CHECK_THAT(panic_of([] { const Semaphore negative(static_cast<std::size_t>(-1)); }), ContainsSubstring("negative"));
  Semaphore semaphore(3);
  CHECK(!semaphore.try_acquire(4));
  CHECK(!semaphore.try_acquire(SIZE_MAX));
  semaphore.acquire(0);
  semaphore.acquire(2);
  CHECK_THAT(panic_of([&] { semaphore.release(3); }), ContainsSubstring("more units than are held"));
  CHECK(!semaphore.try_acquire(2));
  run([&] { semaphore.release(2); });
  CHECK(semaphore.try_acquire(3));
}

TEST_CASE("Semaphore serves its waiters as a queue would") {
  AT_SEVERAL_PROCS();
  constexpr std::size_t kSize = 6;
  std::mt19937 random(Catch::rngSeed());
  Semaphore semaphore(kSize);
  struct Request {
    std::size_t units;
    std::unique_ptr<Actor> actor;
  };
  std::list<Request> queue;
  std::size_t held = 0;
  for (int step = 0; step < 300 || !queue.empty(); ++step) {
    const std::size_t units = random() % (kSize + 1);
    const auto choice = step < 300 ? random() % 4 : 3;
    if (choice == 0) {
      queue.push_back({units, std::make_unique<Actor>([&, units] { semaphore.acquire(units); })});
    } else if (choice == 1) {
      const bool fits = queue.empty() && held + units <= kSize;
      REQUIRE(semaphore.try_acquire(units) == fits);
      held += fits ? units : 0;
    } else {
      REQUIRE(panic_of([&] { semaphore.release(units); }).empty() == (units <= held));
      held -= units <= held ? units : 0;
    }
    for (; !queue.empty() && held + queue.front().units <= kSize; queue.pop_front()) {
      REQUIRE(queue.front().actor->settle() == "finished");
      held += queue.front().units;
    }
    for (const Request& request : queue) REQUIRE(request.actor->settle() == "semacquire");
  }
}

TEST_CASE("Semaphore never gives out more than it has") {
  AT_SEVERAL_PROCS();
  Semaphore semaphore(5);
  std::atomic<std::size_t> held = 0;
  std::atomic<int> excesses = 0;
  run_actors(8, [&](int /*index*/, std::mt19937& random) {
    for (int i = 0; i < 1500; ++i) {
      const std::size_t units = random() % 6;
      try {
        const Duration patience = std::chrono::microseconds(random() % 50);
        i % 4 != 0 ? semaphore.acquire(units) : semaphore.acquire(with_timeout(Context(), patience).first, units);
      } catch (const std::system_error&) {
        continue;
      }
      if ((held += units) > 5) ++excesses;
      dawdle(random);
      held -= units;
      semaphore.release(units);
    }
  });
  CHECK(excesses == 0);
  CHECK(semaphore.try_acquire(5));
}

TEST_CASE("a request that is withdrawn takes nothing, and lets those behind it through") {
  AT_SEVERAL_PROCS();
  Semaphore semaphore(3);
  const std::size_t units = GENERATE(3U, 4U);
  const auto cancellable = with_cancel(Context());
  const auto error_of = [&](std::size_t wanted) {
    try {
      semaphore.acquire(cancellable.first, wanted);
    } catch (const std::system_error& error) {
      return error.code();
    }
    return std::error_code();
  };
  CHECK(!error_of(1));
  std::error_code error;
  Actor large([&] { error = error_of(units); });
  CHECK(large.settle() != "finished");
  Actor small([&] { semaphore.acquire(Context()); });
  CHECK(small.settle() == (units == 3 ? "semacquire" : "finished"));
  cancellable.second();
  large.join();
  small.join();
  CHECK(error == ContextError::kCanceled);
  CHECK(error_of(1) == ContextError::kCanceled);
  CHECK(semaphore.try_acquire(1));
  CHECK(!semaphore.try_acquire(1));
}

TEST_CASE("a request for more than a Semaphore has holds up nobody") {
  auto* semaphore = new Semaphore(1);  // These stay for good.
  const auto* greedy = new Actor([=] { semaphore->acquire(2); });
  CHECK(greedy->settle() == "semacquire");
  CHECK(semaphore->try_acquire());
}

TEST_CASE("WaitGroup releases all its waiters at zero, and can be used again") {
  AT_SEVERAL_PROCS();
  WaitGroup group;
  group.wait();
  for (int round = 0; round < 2; ++round) {
    group.add(2);
    const Actor first([&] { group.wait(); });
    const Actor second([&] { group.wait(); });
    group.done();
    CHECK_THAT(panic_of([&] { group.add(-2); }), ContainsSubstring("negative counter"));
    CHECK(first.settle() == "sync.WaitGroup.Wait");
    CHECK(second.settle() == "sync.WaitGroup.Wait");
    group.done();
  }
  CHECK_THAT(panic_of([&] { group.done(); }), ContainsSubstring("negative counter"));
}

TEST_CASE("WaitGroup::go counts a task until it has been destroyed, and not one that failed to start") {
  AT_SEVERAL_PROCS();
  WaitGroup group;
  const auto token = std::make_shared<int>();
  for (int i = 0; i < 100; ++i) group.go([token, only = std::make_unique<int>()] { yield(); });
  CHECK(panic_of([&] { group.go(Uncopyable()); }) == "no copy");
  group.wait();
  CHECK(token.use_count() == 1);
}

TEST_CASE("a WaitGroup may be replaced as soon as wait returns") {
  AT_SEVERAL_PROCS();
  std::atomic<int> early = 0;
  run_actors(4, [&](int /*index*/, std::mt19937& random) {
    for (int i = 0; i < 1000; ++i) {
      const auto tasks = random() % 4;
      std::atomic<unsigned> finished = 0;
      WaitGroup group;
      for (unsigned task = 0; task < tasks; ++task) group.go([&] { ++finished; });
      group.wait();
      if (finished != tasks) ++early;
    }
  });
  CHECK(early == 0);
}

TEST_CASE("ErrGroup waits for every task, and rethrows the first exception each time") {
  AT_SEVERAL_PROCS();
  ErrGroup group;
  group.wait();
  const Context context = group.derive_context(Context());
  std::atomic<int> finished = 0;
  for (int i = 0; i < 10; ++i) {
    group.go([&, only = std::make_unique<int>()] {
      context.done().recv();
      ++finished;
      throw Panic("later");
    });
  }
  CHECK(!context.err());
  group.go([] { throw Panic("first"); });
  CHECK(panic_of([&] { group.wait(); }) == "first");
  CHECK(finished == 10);
  CHECK(panic_of([&] { group.wait(); }) == "first");
  CHECK(panic_of([&] { std::rethrow_exception(context.cause()); }) == "first");
}

TEST_CASE("an ErrGroup's context ends when wait returns") {
  ErrGroup group;
  const Context context = group.derive_context(Context());
  CHECK_THAT(panic_of([&] { (void)group.derive_context(Context()); }), ContainsSubstring("already"));
  group.go([] {});
  group.wait();
  CHECK(context.err() == ContextError::kCanceled);
}

TEST_CASE("an ErrGroup at its limit blocks go and refuses try_go") {
  AT_SEVERAL_PROCS();
  ErrGroup group;
  const Chan<int> step;
  const auto task = [&] { step.recv(); };
  group.set_limit(0);
  CHECK(!group.try_go(task));
  group.set_limit(1);
  CHECK(group.try_go(task));
  CHECK(!group.try_go(task));
  CHECK_THAT(panic_of([&] { group.set_limit(2); }), ContainsSubstring("tasks are running"));
  Actor starter([&] { group.go(task); });
  CHECK(starter.settle() == "semacquire");
  step.close();
  starter.join();
  group.wait();

  CHECK(panic_of([&] { group.go(Uncopyable()); }) == "no copy");
  CHECK(group.try_go(task));
  group.wait();
  group.set_limit(-1);
  for (int i = 0; i < 10; ++i) CHECK(group.try_go(task));
  group.wait();
}

TEST_CASE("an ErrGroup keeps to its limit, and fails exactly when a task does") {
  AT_SEVERAL_PROCS();
  std::atomic<int> faults = 0;
  run_actors(4, [&](int /*index*/, std::mt19937& random) {
    for (int round = 0; round < 100; ++round) {
      const int limit = 1 + static_cast<int>(random() % 4);
      const auto failing = random() % 20;
      std::atomic<int> running = 0;
      std::atomic<int> started = 0;
      ErrGroup group;
      group.set_limit(limit);
      for (unsigned task = 0; task < 10; ++task) {
        group.go([&, task] {
          ++started;
          if (++running > limit) ++faults;
          yield();
          --running;
          if (task == failing) throw Panic("failed");
        });
      }
      if (panic_of([&] { group.wait(); }).empty() == (failing < 10) || started != 10) ++faults;
    }
  });
  CHECK(faults == 0);
}

TEST_CASE("an ErrGroup's tasks may outlive it") {
  AT_SEVERAL_PROCS();
  const Chan<int> step;
  const Context context = run([&] {
    ErrGroup group;
    group.set_limit(1);
    Context derived = group.derive_context(Context());
    group.go([step] {
      step.recv();
      throw Panic("late");
    });
    return derived;
  });
  collect();
  step.close();
  context.done().recv();
  CHECK(panic_of([&] { std::rethrow_exception(context.cause()); }) == "late");
}

TEST_CASE("a fake clock stands still while a Cond's waiter passes the mutex on") {
  AT_SEVERAL_PROCS();
  Duration taken{};
  synctest::run([&] {
    const Time start = now();
    Mutex mutex;
    Cond cond;
    int turn = 0;
    WaitGroup players;
    for (int player = 0; player < 3; ++player) {
      players.go([&, player] {
        for (int i = 0; i < 300; ++i) {
          std::unique_lock lock(mutex);
          cond.wait(lock, [&] { return turn % 3 == player; });
          ++turn;
          cond.notify_all();
          sleep(std::chrono::seconds(1));
        }
      });
    }
    players.wait();
    taken = now() - start;
  });
  CHECK(taken == std::chrono::seconds(900));
}

}  // namespace weft::test
