#include <sys/mman.h>

#include <algorithm>
#include <any>
#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <sstream>
#include <unordered_set>
#include <variant>
#include <vector>

#include "tests/types/support.hpp"

namespace weft::test {
namespace {

struct Root {
  virtual ~Root() = default;
  Tracked tracked{1};
};
struct Left : virtual Root {
  int left = 2;
};
struct Right : virtual Root {
  int right = 3;
};
struct Diamond : Left, Right {
  Ptr<Right> self = ptr_to<Right>(this);
};

TEST_CASE("Ptr has shared_ptr's conveniences") {
  const Ptr<Diamond> diamond = make<Diamond>();
  Ptr<Right> right = diamond;
  Ptr<const Root> root;
  root = right;
  CHECK(static_cast<void*>(right.get()) != diamond.get());
  CHECK((right == diamond && root == diamond && diamond->self == right && std::is_eq(right <=> diamond)));
  CHECK((dynamic_pointer_cast<const Left>(root)->left == 2 && static_pointer_cast<Diamond>(right) == diamond));
  CHECK(const_pointer_cast<Root>(root) == root);
  CHECK(dynamic_pointer_cast<Left>(Ptr<Root>(make<Right>())) == nullptr);
  CHECK(Ptr<Root>(Ptr<Diamond>()) == nullptr);
  CHECK(static_pointer_cast<Diamond>(Ptr<void>(diamond)) == diamond);
  CHECK(std::unordered_set<Ptr<Right>>{right, diamond, nullptr}.size() == 2);
  CHECK((std::ostringstream() << right).str() == (std::ostringstream() << right.get()).str());

  Ptr<Right> other;
  swap(right, other);
  CHECK((!right && other && nullptr < other));
  right = std::move(other);
  CHECK((right && !other));  // NOLINT(bugprone-use-after-move): it is null, as a shared_ptr would be
  int local = 0;
  CHECK_THROWS_AS(ptr_to(&local), Panic);
}

TEST_CASE("a Ptr to a part keeps the whole") {
  Ptr<int> field;
  Ptr<Root> base;
  Array<Tracked> slice;
  run([&] {
    field = ptr_to(&make<Diamond>()->right);
    base = make<Diamond>();
    slice = make_array<Tracked>(20000).slice(19999, 1);
  });
  CHECK(survivors() == 20002);
  CHECK_THROWS_AS(slice.at(1), std::out_of_range);
  CHECK_THROWS_AS(slice.slice(1, SIZE_MAX), std::out_of_range);
  field = nullptr;
  base = nullptr;
  slice = {};
  CHECK(survivors() == 0);
}

using Held = Ptr<Tracked>;
Held global;

struct InUnion {
  explicit InUnion(const Held& held) : held(held) {}
  ~InUnion() { held.~Held(); }
  union {
    Held held;
    double other;
  };
};

// Each stores the Ptr somewhere, and returns what lets go of it.
using Release = std::function<void()>;
Release in(std::any place) {
  return [place = std::move(place)]() mutable { place.reset(); };
}
const std::map<std::string, Release (*)(const Held&)> places{
    {"a global",
     [](const Held& held) -> Release {
       global = held;
       return [] { global = nullptr; };
     }},
    {"a std::vector that has grown",
     [](const Held& held) {
       std::vector<Held> vector{held};
       vector.resize(1000);
       return in(std::move(vector));
     }},
    {"a std::map",
     [](const Held& held) {
       return in(std::map<Held, int>{{held, 1}});
     }},
    {"a std::function", [](const Held& held) { return in(Release([held] {})); }},
    {"a std::variant", [](const Held& held) { return in(make<std::variant<int, Held>>(held)); }},
    {"a managed std::vector", [](const Held& held) { return in(make<std::vector<Held>>(3, held)); }},
    {"an exception", [](const Held& held) { return in(std::make_exception_ptr(held)); }},
    {"a union", [](const Held& held) { return in(make<InUnion>(held)); }},
    {"an Array", [](const Held& held) { return in(ptr_to(&(make_array<Held>(9000)[8999] = held))); }},
    {"an AtomicPtr from malloc", [](const Held& held) { return in(std::make_shared<std::atomic<Held>>(held)); }},
    {"a managed AtomicPtr", [](const Held& held) { return in(make<AtomicPtr<Tracked>>(held)); }},
    {"raw storage",
     [](const Held& held) -> Release {
       const Array<std::uintptr_t> storage = make_array<std::uintptr_t>(1);
       return [storage, placed = new (storage.data()) Held(held)] { placed->~Held(); };
     }},
};

TEST_CASE("a Ptr keeps its target alive wherever it is stored") {
  const bool in_goroutine = GENERATE(true, false);
  for (const auto& place : places) {
    CAPTURE(in_goroutine, place.first);
    Release release;
    call(in_goroutine, [&] { release = place.second(make<Tracked>()); });
    CHECK(survivors() == 1);
    call(in_goroutine, release);
    CHECK(survivors() == 0);
  }
}

TEST_CASE("an exception in flight keeps its Ptr") {
  CHECK(run([] {
    try {
      run([] { throw make<Tracked>(5); });
    } catch (const Held& held) {
      return survivors() == 1 && held->value() == 5;
    }
    return false;
  }));
}

TEST_CASE("make builds aggregates") {
  struct Point {
    double x;
    std::size_t y;
    Ptr<Point> next;
  };
  struct Wrapper {
    std::array<int, 2> pair;
    std::string name = "default";
  };
  const Ptr<const Point> point = make<const Point>(1, 2, make<Point>(3));
  CHECK((point->x == 1 && point->y == 2 && point->next->x == 3 && point->next->y == 0 && !point->next->next));
  CHECK(make<Point>(*point)->next == point->next);
  CHECK((make<Wrapper>(1, 2)->pair[1] == 2 && make<Wrapper>()->name == "default"));
  CHECK(make<std::vector<int>>(3, 7)->size() == 3);
  CHECK(make_array<int Point::*>(2)[1] == nullptr);
}

template <std::size_t Alignment, std::size_t Size, class Field>
void check_alignment() {
  struct alignas(Alignment) Aligned {
    Field field;
    std::array<char, Size> bytes;
  };
  std::uintptr_t bits = 0;
  for (int count = 1; count < 20; ++count) {
    for (const void* address : {make<Aligned>().get(), make_array<Aligned>(count).data(), Vector<Aligned>(count).data(),
                                &Map<int, Aligned>()[0]}) {
      bits |= reinterpret_cast<std::uintptr_t>(address);
    }
  }
  CHECK(bits % Alignment == 0);
}

TEST_CASE("over-aligned types are aligned") {
  check_alignment<16, 1, Tracked>();
  check_alignment<64, 1100, Held>();
  check_alignment<8192, 1, Tracked>();
}

struct Refuses {
  static inline int successes = 0;
  static inline std::atomic<int> destroyed = 0;

  Refuses() {
    if (--successes < 0) throw std::runtime_error("refused");
  }
  ~Refuses() { ++destroyed; }

  Tracked member;
  Held held = make<Tracked>();
};

TEST_CASE("a constructor that throws cancels the destructor") {
  Refuses::destroyed = 0;
  CHECK_THROWS_AS(run([] { make<Refuses>(); }), std::runtime_error);
  Refuses::successes = 3;
  CHECK_THROWS_AS(make_array<Refuses>(5), std::runtime_error);
  CHECK(Refuses::destroyed == 3);
  CHECK(survivors() == 0);
  CHECK(Refuses::destroyed == 3);
}

TEST_CASE("absurd sizes are refused") {
  const std::size_t size = GENERATE(SIZE_MAX, SIZE_MAX / 8 + 2, std::size_t{1} << 47U, std::size_t{1} << 44U);
  CHECK_THROWS_AS(make_array<char>(size), std::bad_alloc);
  CHECK_THROWS_AS(make_array<Held>(size), std::bad_alloc);
  CHECK_THROWS_AS(make_array<Tracked>(size), std::bad_alloc);
  CHECK_THROWS_AS(NativeMemory(SIZE_MAX), std::bad_alloc);
  CHECK(make_array<Tracked>(0).empty());
}

TEST_CASE("a Weak is emptied once its target is dead") {
  Ptr<Diamond> strong;
  run([&] { strong = make<Diamond>(); });
  const Weak<Diamond> weak = strong;
  const Weak<Right> part = weak;
  CHECK(survivors() == 1);
  CHECK((weak.lock() == strong && part.lock() == strong));
  strong = nullptr;
  CHECK(survivors() == 0);
  CHECK((weak.expired() && !part.lock() && !Weak<int>().lock() && !Weak<int>(Ptr<int>()).lock()));
}

// Runs `step` on goroutines and plain threads at once while collections run. Returns how often it said no.
int failures_of(FunctionRef<bool()> step) {
  std::atomic<int> failures = 0;
  const Collecting collecting;
  const auto work = [&] {
    for (int i = 0; i < shortened_if_shaken(5000) || !collecting.has_done(4); ++i) {
      failures += step() ? 0 : 1;
      if (i % 256 == 0) yield();
    }
  };
  WaitGroup group;
  for (int i = 0; i < 3; ++i) group.go(work);
  std::jthread thread(work);
  work();
  thread.join();
  group.wait();
  return failures;
}

TEST_CASE("a Weak never gives out an object that is being destroyed") {
  AT_SEVERAL_PROCS();
  AtomicPtr<Weak<Tracked>> latest = make<Weak<Tracked>>();
  CHECK(failures_of([&] {
          const Held held = latest.load()->lock();
          if (!held) latest = make<Weak<Tracked>>(make<Tracked>());
          return !held || (make<Tracked>() && held->is_intact());
        }) == 0);
}

TEST_CASE("AtomicPtr loads, stores and exchanges") {
  const Held a = make<Tracked>();
  const Held b = make<Tracked>();
  std::atomic<Held> atomic;
  Held expected = a;
  CHECK((!atomic.compare_exchange(expected, b) && expected == nullptr));
  CHECK((atomic.compare_exchange_weak(expected, a) && atomic.load() == a));
  CHECK((!atomic.compare_exchange_strong(expected, b) && expected == a));
  CHECK(atomic.exchange(b) == a);
  const std::jthread waker([&] {
    atomic = nullptr;
    atomic.notify_one();
  });
  atomic.wait(b);
  CHECK(Held(atomic) == nullptr);
}

TEST_CASE("objects that move between AtomicPtrs during marking are not lost") {
  AT_SEVERAL_PROCS();
  constexpr int kObjects = 30000;
  const auto cells = make_array<AtomicPtr<Tracked>>(2 * kObjects);
  for (int i = 0; i < kObjects; ++i) cells[2 * i] = make<Tracked>();
  std::atomic<std::size_t> turn = 0;
  const auto some_cell = [&]() -> auto& { return cells[++turn * 7919 % cells.size()]; };
  CHECK(failures_of([&] {
          const Held held = some_cell().exchange(nullptr);
          for (Held none; held && !some_cell().compare_exchange(none, held);) none = nullptr;
          make_array<char>(256);  // So that this goroutine does some of the marking.
          return !held || held->is_intact();
        }) == 0);
  CHECK(survivors() == kObjects);
}

TEST_CASE("the memory of registered Ptrs may be unmapped during marking") {
  AT_SEVERAL_PROCS();
  constexpr std::size_t kSlots = 128;
  CHECK(failures_of([] {
          void* memory =
              mmap(nullptr, kSlots * sizeof(Held), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
          const std::span slots(static_cast<Held*>(memory), kSlots);
          std::uninitialized_fill(slots.begin(), slots.end(), Held(make<Tracked>()));
          yield();
          const bool is_intact = slots.back()->is_intact();
          std::destroy(slots.begin(), slots.end());
          return munmap(memory, slots.size_bytes()) == 0 && is_intact;
        }) == 0);
  CHECK(survivors() == 0);
}

TEST_CASE("a lock-free stack loses nothing") {
  struct Link {
    Tracked tracked;
    Ptr<Link> next;
  };
  AT_SEVERAL_PROCS();
  AtomicPtr<Link> root;
  const auto managed = make<AtomicPtr<Link>>();
  AtomicPtr<Link>& top = GENERATE(true, false) ? root : *managed;
  CHECK(failures_of([&] {
          Ptr<Link> link = make<Link>(0, top.load());
          while (!top.compare_exchange(link->next, link)) {
          }
          for (link = top; link && !top.compare_exchange(link, link->next);) {
          }
          return link && link->tracked.is_intact();
        }) == 0);
  CHECK(top.load() == nullptr);
  CHECK(survivors() == 0);
}

}  // namespace
}  // namespace weft::test
