#include <algorithm>
#include <random>
#include <set>
#include <vector>

#include "tests/gc/lone_host.hpp"
#include "tests/support/catch.hpp"

namespace weft::test {
namespace {

struct Node {
  std::size_t id = 0;
  std::array<Ptr<Node>, 2> edges;
  std::array<std::size_t, 509> ballast{};  // so that a step of marking covers only a few
  using InertType = Node;
};

struct Link {
  Ptr<Link> next;
};

template <class T>
std::uintptr_t address_of(const Ptr<T>& ptr) {
  return reinterpret_cast<std::uintptr_t>(ptr.get());
}

bool is_allocated(std::uintptr_t address) {
  const gc::Object object = gc::find_slot(address);
  return object && object.state() != gc::kFree;
}

void begin_cycle() { REQUIRE(gc::try_start_cycle(gc::Cause::kForced)); }

// Returns whether there is more to do. The last step sweeps.
bool take_step() {
  gc::mark(gc::Role::kIdle, [](std::size_t) { return true; });
  if (!gc::epoch.marking) gc::sweep_all();
  return gc::epoch.marking;
}

void collect_and_sweep() {
  collect();
  gc::sweep_all();
}

// A graph of nodes, and the same graph as numbers. Node 0 is null.
class Graph {
 public:
  explicit Graph(unsigned seed) : random_(seed) {}

  void mutate() {
    const Place to = any_place();
    const Place from = any_place();
    const Ptr<Node> displaced = *to.ptr;  // `from` may be inside it.
    if (const unsigned choice = random_() % 8; choice == 0) {
      *to.ptr = *from.ptr;
      *to.id = *from.id;
    } else if (choice == 1) {
      *to.ptr = std::exchange(*from.ptr, nullptr);
      *to.id = std::exchange(*from.id, 0);
    } else if (choice < 4) {
      to.ptr->swap(*from.ptr);
      std::swap(*to.id, *from.id);
    } else {
      *to.ptr = make<Node>(size(), std::array<Ptr<Node>, 2>{displaced});
      edges_.push_back({std::exchange(*to.id, size()), 0});
      addresses_.push_back(address_of(*to.ptr));
    }
  }

  [[nodiscard]] std::size_t size() const { return edges_.size(); }

  [[nodiscard]] std::set<std::size_t> reachable() const {
    std::set<std::size_t> seen;
    for (std::vector<std::size_t> pending(root_ids_.begin(), root_ids_.end()); !pending.empty();) {
      const std::size_t id = pending.back();
      pending.pop_back();
      if (id != 0 && seen.insert(id).second) pending.insert(pending.end(), edges_[id].begin(), edges_[id].end());
    }
    return seen;
  }

  [[nodiscard]] std::set<std::size_t> allocated() const {
    std::set<std::size_t> ids;
    for (std::size_t id = 1; id < size(); ++id) {
      if (is_allocated(addresses_[id]) && reinterpret_cast<const Node*>(addresses_[id])->id == id) ids.insert(id);
    }
    return ids;
  }

 private:
  struct Place {
    Ptr<Node>* ptr;
    std::size_t* id;
  };

  Place any_place() {
    const std::size_t root = random_() % roots_.size();
    Place place{&roots_[root], &root_ids_[root]};
    while (*place.id != 0 && random_() % 8 != 0) {
      const std::size_t edge = random_() % 2;
      place = {&(*place.ptr)->edges[edge], &edges_[*place.id][edge]};
    }
    return place;
  }

  std::minstd_rand random_;
  std::array<Ptr<Node>, 16> roots_;
  std::array<std::size_t, 16> root_ids_{};
  std::vector<std::array<std::size_t, 2>> edges_ = std::vector<std::array<std::size_t, 2>>(1);
  std::vector<std::uintptr_t> addresses_{0};
};

}  // namespace

TEST_CASE_METHOD(WithLoneHost, "a cycle keeps exactly its snapshot and what is made while it marks") {
  const unsigned seed = GENERATE(range(1U, 6U));
  CAPTURE(seed);
  collect_and_sweep();
  Graph graph(seed);
  int steps = 0;
  for (int cycle = 0; cycle < 10; ++cycle) {
    for (int i = 0; i < 400; ++i) graph.mutate();
    std::set<std::size_t> expected = graph.reachable();
    const std::size_t first_black = graph.size();
    begin_cycle();
    do {
      for (int i = 0; i < 4; ++i) graph.mutate();
      ++steps;
    } while (take_step());
    for (std::size_t id = first_black; id < graph.size(); ++id) expected.insert(id);
    REQUIRE(graph.allocated() == expected);
  }
  CHECK(steps > 50);
  collect_and_sweep();
  CHECK(graph.allocated() == graph.reachable());
}

TEST_CASE_METHOD(WithLoneHost, "a word anywhere inside an object keeps it, and one just outside does not") {
  const std::ptrdiff_t bytes = GENERATE(8, 48, 5120, 32768, 40960, 1 << 20);
  for (const std::ptrdiff_t offset : std::array<std::ptrdiff_t, 4>{-1, 0, bytes - 1, bytes}) {
    CAPTURE(bytes, offset);
    const auto address = reinterpret_cast<std::uintptr_t>(make_array<char>(bytes).data());
    host.words[0] = address + offset;
    collect_and_sweep();
    host.words[0] = 0;
    CHECK(is_allocated(address) == (offset >= 0 && offset < bytes));
  }
}

TEST_CASE_METHOD(WithLoneHost, "an address in plain data keeps nothing") {
  const Ptr<std::uintptr_t> data = make<std::uintptr_t>(address_of(make<Link>()));
  collect_and_sweep();
  CHECK_FALSE(is_allocated(*data));
}

TEST_CASE_METHOD(WithLoneHost, "a weak reference locked during marking saves its target") {
  collect_and_sweep();
  Ptr<Link> target = make<Link>(make<Link>());
  const Weak<Link> weak = target;
  const std::uintptr_t child = address_of(target->next);
  target = nullptr;
  begin_cycle();
  const Ptr<Link> black = make<Link>(weak.lock());
  REQUIRE(black->next);
  while (take_step()) {
  }
  CHECK(is_allocated(child));
}

TEST_CASE_METHOD(WithLoneHost, "a list of ten million links survives, and then goes") {
  constexpr std::size_t kLinks = 10'000'000;
  Ptr<Link> list = make<Link>();
  Link* last = list.get();
  for (std::size_t i = 1; i < kLinks; ++i) last = (last->next = make<Link>()).get();
  collect_and_sweep();
  CHECK(gc_stats().live_bytes == kLinks * sizeof(Link));
  CHECK(is_allocated(reinterpret_cast<std::uintptr_t>(last)));
  list = nullptr;
  collect_and_sweep();
  CHECK(gc_stats().live_bytes == 0);
}

TEST_CASE_METHOD(WithLoneHost, "a span whose last hole was filled just before a pause does not force a cycle") {
  constexpr std::size_t kBytes = 8 * base::kKiB;  // four to a span
  collect_and_sweep();
  std::array<Array<char>, 4> neighbours;
  for (Array<char>& array : neighbours) array = make_array<char>(kBytes);
  neighbours[0] = {};
  collect_and_sweep();
  neighbours[0] = make_array<char>(kBytes);
  begin_cycle();
  const std::uint32_t cycle = gc::epoch.cycle;
  make_array<char>(kBytes);
  CHECK(gc::epoch.cycle == cycle);
  while (take_step()) {
  }
}

TEST_CASE_METHOD(WithLoneHost, "a big array is marked in many small steps, to its last element") {
  collect_and_sweep();
  const Array<Ptr<std::size_t>> array = make_array<Ptr<std::size_t>>((1U << 20U) + 1);
  for (std::size_t i = 0; i < array.size(); ++i) array[i] = make<std::size_t>(i);
  int steps = 0;
  for (begin_cycle(); take_step();) ++steps;
  CHECK(steps > 100);
  CHECK(std::all_of(array.begin(), array.end(), [](const auto& ptr) { return is_allocated(address_of(ptr)); }));
}

TEST_CASE_METHOD(WithLoneHost, "a big array is zeroed when its pages are used again") {
  constexpr std::size_t kBytes = 3 * base::kMiB + 1;
  for (int round = 0; round < 3; ++round) {
    collect_and_sweep();
    const Array<char> array = make_array<char>(kBytes);
    CHECK(static_cast<std::size_t>(std::count(array.begin(), array.end(), 0)) == kBytes);
    std::fill(array.begin(), array.end(), 1);
  }
}

}  // namespace weft::test
