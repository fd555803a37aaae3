// ConcurrentMap and Pool.
#include <algorithm>
#include <map>
#include <set>

#include "tests/sync/actors.hpp"

namespace weft::test {
namespace {

// Three keys to a hash.
struct Colliding {
  std::size_t operator()(int key) const { return static_cast<std::size_t>(key / 3); }
};
using Table = ConcurrentMap<int, int, Colliding>;

// Does one random thing to both, and returns whether they agree.
bool step(Table& table, std::map<int, int>& model, int key, std::mt19937& random) {
  constexpr int kAbsent = -1;
  const int old = model.contains(key) ? model[key] : kAbsent;
  const int value = static_cast<int>(random() % 3);
  const int guess = static_cast<int>(random() % 3);
  switch (random() % 8) {
    case 0: table.store(key, model[key] = value); return true;
    case 1: return table.exchange(key, model[key] = value).value_or(kAbsent) == old;
    case 2:
      return table.load_or_store(key, value) == std::pair(model.emplace(key, value).first->second, (old != kAbsent));
    case 3:
      if (old == guess) model[key] = value;
      return table.compare_and_store(key, guess, value) == (old == guess);
    case 4:
      if (old == guess) model.erase(key);
      return table.compare_and_erase(key, guess) == (old == guess);
    case 5: return table.load(key).value_or(kAbsent) == old && table.contains(key) == (old != kAbsent);
    default: model.erase(key); return table.erase(key).value_or(kAbsent) == old;
  }
}

// Keeps the collector busy for as long as it exists.
class Collecting {
 public:
  ~Collecting() { is_over_ = true; }

 private:
  std::atomic<bool> is_over_ = false;
  Actor actor_{[this] {
    for (; !is_over_; sleep(std::chrono::microseconds(200))) collect();
  }};
};

constinit ConcurrentMap<std::string, Ptr<int>> registry;

}  // namespace

TEST_CASE("ConcurrentMap agrees with a plain map for each user's own keys") {
  AT_SEVERAL_PROCS();
  constexpr int kActors = 6;
  const unsigned keys_each = GENERATE(8U, 300U);
  Table table;
  std::vector<std::map<int, int>> models(kActors);
  std::atomic<int> disagreements = 0;
  const Collecting collecting;
  run_actors(kActors, [&](int index, std::mt19937& random) {
    for (int i = 0; i < 6000; ++i) {
      const int key = static_cast<int>(random() % keys_each) * kActors + index;
      if (!step(table, models[static_cast<std::size_t>(index)], key, random)) ++disagreements;
      dawdle(random);
    }
  });
  CHECK(disagreements == 0);
  std::multimap<int, int> expected;
  for (const auto& model : models) expected.insert(model.begin(), model.end());
  std::multimap<int, int> actual;
  table.for_each([&](int key, int value) { actual.emplace(key, value); });
  CHECK(actual == expected);
}

TEST_CASE("ConcurrentMap's conditional changes are atomic") {
  AT_SEVERAL_PROCS();
  Table table;
  std::atomic<int> creations = 0;
  run_actors(8, [&](int /*index*/, std::mt19937& /*random*/) {
    for (int key = 0; key < 500; ++key) {
      for (bool is_added = false; !is_added;) {
        const auto [count, was_there] = table.load_or_store(key, 0);
        if (!was_there) ++creations;
        is_added = table.compare_and_store(key, count, count + 1);
      }
    }
  });
  CHECK(creations == 500);
  for (int key = 0; key < 500; ++key) REQUIRE(table.load(key) == 8);
}

TEST_CASE("for_each may stop early or change the map, and meets no key twice") {
  Table table;
  table.for_each([](int, int) { FAIL("it is empty"); });
  for (int key = 0; key < 100; ++key) table.store(key, 0);
  int visits = 0;
  table.for_each([&](int, int) { return ++visits < 5; });
  CHECK(visits == 5);
  visits = 0;
  table.for_each([&](int key, int value) {
    table.erase(key);
    table.store(key, value + 1);
    ++visits;
  });
  CHECK(visits == 100);
  for (int key = 0; key < 100; ++key) REQUIRE(table.load(key) == 1);
  table.clear();
  CHECK(!table.contains(0));
}

TEST_CASE("a global ConcurrentMap keeps its values alive until they are erased") {
  const Weak<int> weak =
      run([] { return Weak(registry.load_or_store("a key too long for a short string", make<int>(7)).first); });
  collect();
  CHECK(!weak.expired());
  CHECK(run([] { return *registry.erase("a key too long for a short string").value(); }) == 7);
  collect();  // The entry's destructor still sees the value.
  collect();
  CHECK(weak.expired());
}

TEST_CASE("keys that come and go leave nothing behind") {
  ConcurrentMap<int, int> table;
  const auto live = [] { return collect(), metric("/gc/heap/live:bytes"); };
  const double before = live();
  run([&] {
    for (int key = 0; key < 100'000; ++key) table.store(key, key);
  });
  const double full = live() - before;
  run([&] {
    for (int key = 0; key < 100'000; ++key) table.erase(key);
  });
  CHECK(live() - before < full / 20);
}

TEST_CASE("Pool gives back what was put, and otherwise makes something", "[unshaken]") {
  AT_SEVERAL_PROCS();
  Pool<int> pool([] { return make<int>(7); });
  Pool<int> other;
  pool.put(nullptr);
  CHECK(!pool.try_get());
  CHECK(*pool.get() == 7);
  CHECK(!Pool<int>(nullptr).get());

  collect();  // so that none is due
  const Ptr<int> object = make<int>(1);
  run([&] { pool.put(object); });
  CHECK(*other.get() == 0);
  CHECK(pool.get() == object);
  CHECK(!pool.try_get());

  pool.put(object);
  new (&pool) Pool<int>();
  CHECK(!pool.try_get());
}

TEST_CASE("an object stays in a Pool through one collection, and not two", "[unshaken]") {
  AT_SEVERAL_PROCS();
  Pool<int> pool;
  collect();
  const std::vector<Weak<int>> objects = run([&] {
    std::vector<Weak<int>> made;
    for (int i = 0; i < 100; ++i) {
      const Ptr<int> object = make<int>(i);
      pool.put(object);
      made.emplace_back(object);
    }
    return made;
  });
  const auto alive = [&] {
    return std::count_if(objects.begin(), objects.end(), [](auto& weak) { return !weak.expired(); });
  };
  collect();
  CHECK(alive() == 100);
  pool.put(pool.try_get());
  collect();
  CHECK(alive() == 1);
  collect();
  CHECK(alive() == 0);
  CHECK(!pool.try_get());
}

TEST_CASE("a pooled object has one user at a time, and is whole, while the collector runs") {
  AT_SEVERAL_PROCS();
  struct Item {
    ~Item() { users = -1000; }
    std::atomic<int> users = 0;
  };
  Pool<Item> pool;
  std::atomic<int> faults = 0;
  const Collecting collecting;
  run_actors(8, [&](int /*index*/, std::mt19937& random) {
    std::vector<Ptr<Item>> held;
    for (int i = 0; i < 10000; ++i) {
      if (held.empty() || random() % 2 == 0) {
        if (held.emplace_back(pool.get())->users++ != 0) ++faults;
      } else {
        if (--held.back()->users != 0) ++faults;
        pool.put(held.back());
        held.pop_back();
      }
      dawdle(random);
    }
  });
  CHECK(faults == 0);
}

}  // namespace weft::test
