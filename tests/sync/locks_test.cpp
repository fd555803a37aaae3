// Mutex, RWMutex and Once, and what they tell the leak detector.
#include <array>
#include <cstring>
#include <deque>
#include <shared_mutex>

#include "tests/sync/actors.hpp"

namespace weft::test {
namespace {

using Catch::Matchers::ContainsSubstring;
using Names = std::vector<std::string>;
using namespace std::chrono_literals;

template <class... T>
constexpr bool kNeedNoDestructor = (std::is_trivially_destructible_v<T> && ...);
static_assert(kNeedNoDestructor<Mutex, RWMutex, Cond, Once, Semaphore, Pool<int>> && detail::is_inert<WaitGroup>());
static_assert(sizeof(Mutex) == 8 && sizeof(RWMutex) == 24 && sizeof(Once) == 8);

// Used before main(), and before the runtime has started.
struct Globals {
  Mutex mutex;
  RWMutex shared;
  Cond cond;
  Once once;
  Semaphore semaphore{1};
  Pool<int> pool;
};
constinit Globals globals;
const bool kRanEarly = [] {
  bool ran = false;
  const std::lock_guard lock(globals.mutex);
  const std::shared_lock read(globals.shared);
  globals.semaphore.acquire();
  globals.cond.notify_all();
  globals.once.call([&] { ran = !globals.pool.try_get(); });
  return ran;
}();

// Enough for its readers to stop sharing a count.
void read_often(RWMutex& lock) {
  for (int i = 0; i < 1000; ++i) const std::shared_lock read(lock);
}

}  // namespace

TEST_CASE("locks work in static constructors") { CHECK(kRanEarly); }

TEMPLATE_TEST_CASE("only its holder unlocks a lock", "", Mutex, RWMutex) {
  TestType lock;
  const auto unlock = [&] { return panic_of([&] { lock.unlock(); }); };
  CHECK_THAT(unlock(), ContainsSubstring("not locked"));
  lock.lock();
  CHECK(!lock.try_lock());
  CHECK(!run([&] { return lock.try_lock(); }));
  CHECK_THAT(run(unlock), ContainsSubstring("another goroutine or thread"));
  std::string from_thread;
  std::thread([&] { from_thread = unlock(); }).join();
  CHECK_THAT(from_thread, ContainsSubstring("another goroutine or thread"));
  CHECK(unlock().empty());

  // A goroutine is itself inside blocking(), and its successor in the same record is not.
  CHECK(run([&] { return blocking([&] { lock.lock(); }), unlock(); }).empty());
  CHECK(run([&] { return lock.lock(), blocking(unlock); }).empty());
  run([&] { lock.lock(); });
  for (int i = 0; i < 200; ++i) REQUIRE(!run(unlock).empty());
}

TEST_CASE("the standard lock wrappers work") {
  AT_SEVERAL_PROCS();
  Mutex a;
  RWMutex b;
  int count = 0;
  run_actors(8, [&](int index, std::mt19937& random) {
    const auto step = [&] {
      ++count;
      dawdle(random);
    };
    for (int i = 0; i < 200; ++i) {
      if (index % 2 == 0) {
        const std::scoped_lock lock(a, b);
        step();
      } else {
        const std::scoped_lock lock(b, a);
        step();
      }
    }
  });
  CHECK(count == 1600);
}

TEMPLATE_TEST_CASE("a lock admits one holder at a time, and loses no waiter", "", Mutex, RWMutex) {
  AT_SEVERAL_PROCS();
  TestType lock;
  int count = 0;
  std::atomic<int> expected = 0;
  run_actors(12, [&](int /*index*/, std::mt19937& random) {
    for (int i = 0; i < 3000; ++i) {
      if (random() % 8 != 0) {
        lock.lock();
      } else if (!lock.try_lock()) {
        continue;
      }
      const int before = count;
      if (i % 4 == 0) dawdle(random);
      count = before + 1;
      lock.unlock();
      ++expected;
    }
  });
  CHECK(count == expected);
}

TEST_CASE("a waiter that has starved is handed the mutex") {
  set_max_procs(1);
  // With one P, the waiter only ever runs while the mutex is held.
  const int turns = run([] {
    Mutex mutex;
    bool is_served = false;
    std::unique_lock lock(mutex);
    const Actor waiter([&] {
      const std::lock_guard guard(mutex);
      is_served = true;
    });
    int turn = 0;
    for (; !is_served && turn < 100; ++turn) {
      (void)waiter.settle();
      sleep(2ms);
      lock.unlock();
      lock.lock();
    }
    lock.unlock();
    return turn;
  });
  CHECK(turns <= 2);
}

TEMPLATE_TEST_CASE("whoever gets a lock last may destroy it at once", "", Mutex, RWMutex) {
  AT_SEVERAL_PROCS();
  struct Shared {
    TestType lock;
    int users = 0;
  };
  using Bytes = std::array<unsigned char, sizeof(Shared)>;
  Bytes scribble;
  scribble.fill(0xff);
  std::vector<Shared> objects(2000);
  run_actors(4, [&](int /*index*/, std::mt19937& random) {
    for (Shared& object : objects) {
      object.lock.lock();
      const bool is_last = ++object.users == 4;
      dawdle(random);
      object.lock.unlock();
      if (is_last) std::memcpy(static_cast<void*>(&object), scribble.data(), sizeof object);
    }
  });
  for (const Shared& object : objects)
    REQUIRE(std::memcmp(static_cast<const void*>(&object), scribble.data(), sizeof object) == 0);
}

TEST_CASE("readers share, a waiting writer keeps new ones out, and they go before the next writer") {
  AT_SEVERAL_PROCS();
  RWMutex lock;
  const bool is_read_often = GENERATE(false, true);
  const Chan<int> step;
  Names order;
  const auto write = [&] {
    const std::lock_guard guard(lock);
    order.emplace_back("write");
    step.recv();
  };

  const Actor first([&] {
    if (is_read_often) read_often(lock);
    const std::shared_lock read(lock);
    step.recv();
  });
  REQUIRE(first.settle() == "chan receive");
  CHECK(std::shared_lock(lock, std::try_to_lock).owns_lock());
  const Actor writer(write);
  CHECK(writer.settle() == "sync.RWMutex.Lock");
  CHECK(writer.blockers() == Names{first.as("reader")});
  CHECK(!lock.try_lock_shared());
  CHECK(!lock.try_lock());

  Actor next_writer(write);
  CHECK(next_writer.settle() == "sync.RWMutex.Lock");
  CHECK(next_writer.blockers() == Names{writer.as("writer")});
  const Actor reader([&] {
    const std::shared_lock read(lock);
    order.emplace_back("read");
  });
  CHECK(reader.settle() == "sync.RWMutex.RLock");
  CHECK(reader.blockers() == Names{writer.as("writer")});

  step.send(0);
  CHECK(first.settle() == "finished");
  CHECK(writer.settle() == "chan receive");
  CHECK(reader.blockers() == Names{writer.as("holder")});
  step.close();
  next_writer.join();
  CHECK(order == Names{"write", "read", "write"});
}

TEST_CASE("try_lock fails for a reader however it is recorded, and leaves the lock as it was") {
  AT_SEVERAL_PROCS();
  RWMutex lock;
  read_often(lock);
  lock.lock_shared();
  CHECK(!lock.try_lock());
  CHECK(lock.try_lock_shared());
  lock.unlock_shared();
  CHECK(!lock.try_lock());
  lock.unlock_shared();
  CHECK(std::unique_lock(lock, std::try_to_lock).owns_lock());
}

TEST_CASE("only a reader unlocks a read lock, however many it holds") {
  AT_SEVERAL_PROCS();
  std::deque<RWMutex> locks(20);
  for (RWMutex& lock : locks) {
    read_often(lock);
    lock.lock_shared();
    lock.lock_shared();
  }
  for (RWMutex& lock : locks) {
    const auto unlock = [&] { return panic_of([&] { lock.unlock_shared(); }); };
    CHECK_THAT(run(unlock), ContainsSubstring("does not hold it for reading"));
    CHECK_THAT(panic_of([&] { lock.unlock(); }), ContainsSubstring("not locked"));
    CHECK(unlock().empty());
    CHECK(!lock.try_lock());
    CHECK(unlock().empty());
    CHECK(!unlock().empty());
    const std::lock_guard write(lock);
    CHECK(!unlock().empty());
  }
}

TEST_CASE("no reader overlaps a writer") {
  AT_SEVERAL_PROCS();
  const unsigned one_write_in = GENERATE(3U, 1000U);
  struct Guarded {
    RWMutex lock;
    std::atomic<int> inside = 0;  // readers, less a thousand for a writer
  };
  std::array<Guarded, 2> guarded;
  std::atomic<int> overlaps = 0;
  run_actors(8, [&](int /*index*/, std::mt19937& random) {
    for (int i = 0; i < 10000; ++i) {
      auto& [lock, inside] = guarded.at(random() % 2);
      const bool writes = random() % one_write_in == 0;
      if (random() % 8 != 0) {
        writes ? lock.lock() : lock.lock_shared();
      } else if (!(writes ? lock.try_lock() : lock.try_lock_shared())) {
        continue;
      }
      const int weight = writes ? -1000 : 1;
      const int others = inside.fetch_add(weight);
      if (writes ? others != 0 : others < 0) ++overlaps;
      if (i % 8 == 0) dawdle(random);
      inside -= weight;
      writes ? lock.unlock() : lock.unlock_shared();
    }
  });
  CHECK(overlaps == 0);
}

TEST_CASE("a mutex names its holder if that is a goroutine") {
  AT_SEVERAL_PROCS();
  Mutex mutex;
  const Chan<int> step;
  const auto hold = [&] {
    const std::lock_guard lock(mutex);
    step.recv();
  };
  mutex.lock();
  const Actor first(hold);
  CHECK(first.settle() == "sync.Mutex.Lock");
  CHECK(first.blockers().empty());
  mutex.unlock();
  CHECK(first.settle() == "chan receive");
  const Actor second(hold);
  CHECK(second.blockers() == Names{first.as("holder")});
  step.close();
}

TEST_CASE("a reader that has exited blocks its own lock, and not the next one at that address") {
  AT_SEVERAL_PROCS();
  static constinit RWMutex lock;
  new (&lock) RWMutex();
  const Actor careless([] { lock.lock_shared(); });
  CHECK(careless.settle() == "finished");

  new (&lock) RWMutex();
  lock.lock_shared();
  Actor writer([] { const std::lock_guard write(lock); });
  CHECK(writer.settle() == "sync.RWMutex.Lock");
  CHECK(writer.blockers().empty());
  lock.unlock_shared();
  writer.join();

  // These stay for good.
  auto* abandoned = new RWMutex();
  Actor reader([=] { abandoned->lock_shared(); });
  reader.join();
  for (int i = 0; i < 200; ++i) run([] {});
  const auto* stuck = new Actor([=] { abandoned->lock(); });
  CHECK(stuck->blockers() == Names{reader.as("reader")});
}

TEST_CASE("Once runs one function, and its other callers wait for that") {
  AT_SEVERAL_PROCS();
  Once once;
  const Chan<int> step;
  int runs = 0;
  const auto call = [&] {
    once.call([&] {
      ++runs;
      step.recv();
    });
  };
  const Actor runner(call);
  CHECK(runner.settle() == "chan receive");
  Actor waiter(call);
  CHECK(waiter.settle() == "sync.Once.Do");
  CHECK(waiter.blockers() == Names{runner.as("runner")});
  step.close();
  waiter.join();
  call();
  CHECK(runs == 1);
}

TEST_CASE("a Once whose function throws has run") {
  Once once;
  CHECK(panic_of([&] { once.call([] { throw Panic("first"); }); }) == "first");
  CHECK(panic_of([&] { once.call([] { throw Panic("second"); }); }).empty());
}

TEST_CASE("every caller of a Once sees what its function did") {
  AT_SEVERAL_PROCS();
  std::vector<std::pair<Once, int>> cells(3000);
  std::atomic<int> wrong = 0;
  run_actors(8, [&](int /*index*/, std::mt19937& random) {
    for (auto& cell : cells) {
      cell.first.call([&] {
        dawdle(random);
        ++cell.second;
      });
      if (cell.second != 1) ++wrong;
    }
  });
  CHECK(wrong == 0);
}

}  // namespace weft::test
