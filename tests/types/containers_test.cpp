// Vector, Map and String, each beside its standard counterpart.
#include <algorithm>
#include <list>
#include <memory>
#include <queue>
#include <sstream>
#include <string>
#include <unordered_map>
#include <vector>

#include "tests/support/dice.hpp"
#include "tests/types/support.hpp"

namespace weft::test {
namespace {

// An element that shows if it, or what it points to, is lost.
struct Item {
  Item(int value = 0) : own(value), far(make<Tracked>(value)) {}
  bool operator==(int value) const { return own.value() == value && far->value() == value; }

  Tracked own;
  Ptr<Tracked> far;
};

// The same text is compiled for both containers.
template <class V>
void change_vector(V& v, Dice& dice) {
  const int value = dice.below(1000);
  const int count = dice.below(9);
  const int at = dice.below(v.size() + 1);
  const int rest = static_cast<int>(v.size()) - at;
  const std::list<int> source(count, value);
  switch (dice.below(rest == 0 ? 12 : 19)) {
    case 0: return v.push_back(value);
    case 1: return void(v.emplace_back(value));
    case 2: return void(v.emplace(v.begin() + at, value));
    case 3: return void(v.insert(v.begin() + at, count, value));
    case 4: return void(v.insert(v.cbegin() + at, source.begin(), source.end()));
    case 5: return void(v.insert(v.begin() + at, {value, count}));
    case 6: return v.resize(v.size() + count);
    case 7: return count == 0 ? v.resize(at, value) : v.reserve(v.size() + count);
    case 8: return v.shrink_to_fit();
    case 9: return void(v = V(v));
    case 10: return value > 50 ? V(v.rbegin(), v.rend()).swap(v) : v.assign(source.begin(), source.end());
    case 11: return value > 50 ? void(std::erase(v, value)) : v.assign(count, value);
    case 12: return v.pop_back();
    case 13: return void(v.erase(v.begin() + at));
    case 14: return void(v.erase(v.begin() + at, v.begin() + at + std::min(rest, count)));
    case 15: return v.push_back(v[at]);
    case 16: return void(v.insert(v.begin(), v.at(at)));
    case 17: return v.resize(v.size() + count, v.front());
    default: return void(*--v.end() = value);
  }
}

template <class M>
int change_map(M& m, Dice& dice) {
  const int key = dice.below(300) * 1024;
  const int value = dice.below(1000);
  switch (dice.below(14)) {
    case 0: return m[key] = value, 0;
    case 1: return m.emplace(key, value).second;
    case 2: return m.try_emplace(key, value).second;
    case 3: return m.insert({key, value}).second;
    case 4: return m.insert_or_assign(key, value).second;
    case 5: return m.insert(m.begin(), std::pair(key, value))->first;
    case 6: return static_cast<int>(m.erase(key));
    case 7: return m.erase(m.equal_range(key).first, m.equal_range(key).second), 0;
    case 8: return static_cast<int>(std::erase_if(m, [&](auto& entry) { return entry.second == value; }));
    case 9: return m.rehash(value), m.contains(key);
    case 10: return value > 5 ? m.reserve(value) : m.clear(), 0;
    case 11: return value > 50 ? m = M(std::move(m)) : m = M(m), 0;
    case 12: {
      auto node = m.extract(key);
      if (node) node.key() = value * 1024;
      return m.insert(std::move(node)).inserted;
    }
    default: {
      M other{{key, value}, {value, key}};
      m.merge(other);
      return static_cast<int>(other.size());
    }
  }
}

// Runs until collections have overlapped it. Returns the step at which a container and its model differ, or -1.
int first_difference(unsigned seed) {
  struct Containers {
    Vector<Item> vector;
    Map<int, Item> map;
  };
  Containers on_stack;
  const Ptr<Containers> managed = make<Containers>();
  auto& [vector, map] = seed % 2 == 0 ? on_stack : *managed;
  std::vector<int> vector_model;
  std::unordered_map<int, int> map_model;
  Dice dice(seed);
  Dice same_dice(seed);
  const Collecting collecting;
  for (int step = 0; step < shortened_if_shaken(3000) || !collecting.has_done(3); ++step) {
    change_vector(vector, dice);
    change_vector(vector_model, same_dice);
    const bool agree =
        change_map(map, dice) == change_map(map_model, same_dice) && map.size() == map_model.size() &&
        std::equal(vector.begin(), vector.end(), vector_model.begin(), vector_model.end()) &&
        std::all_of(map.begin(), map.end(), [&](auto& entry) { return entry.second == map_model.at(entry.first); });
    if (!agree) return step;
  }
  return -1;
}

TEST_CASE("Vector and Map match their models while collections run") {
  AT_SEVERAL_PROCS();
  const bool in_goroutine = GENERATE(true, false);
  const unsigned seed = procs * 10 + GENERATE(1, 2);
  CAPTURE(in_goroutine, seed);
  int step = 0;
  call(in_goroutine, [&] { step = first_difference(seed); });
  CHECK(step == -1);
  CHECK(survivors() == 0);
}

struct Node {
  Vector<Ptr<Node>> kids;
  Vector<Node> more;
  Map<int, Node> named;
  Ptr<Tracked> payload;
};

TEST_CASE("cycles through containers are collected") {
  Ptr<Node> kept;
  run([&] {
    kept = make<Node>();
    kept->kids.push_back(kept);
    kept->more.emplace_back().named[1].kids = {kept};
    kept->more[0].named[1].payload = make<Tracked>();
    kept->more.resize(20);
  });
  CHECK(survivors() == 1);
  kept = nullptr;
  CHECK(survivors() == 0);
}

TEST_CASE("a container can be replaced by a part of itself") {
  Node node;
  node.more.emplace_back().more.resize(3);
  node.more = std::move(node.more[0].more);
  CHECK(node.more.size() == 3);
  node.named[1].named[2].payload = make<Tracked>(7);
  node.named = std::move(node.named[1].named);
  CHECK(node.named.at(2).payload->value() == 7);
}

TEST_CASE("removed elements are destroyed at once, and stop being reachable", "[unshaken]") {
  Vector<Item> vector;
  Map<int, Item> map;
  run([&] {
    vector.resize(100);
    for (int key = 0; key < 100; ++key) map[key];
    vector.erase(vector.begin(), vector.begin() + 40);
    vector.resize(10);
    std::erase_if(map, [](auto& entry) { return entry.first % 10 != 0; });
  });
  CHECK(survivors() == 2 * 20);
  vector.clear();
  map.clear();
  CHECK(Tracked::alive == 20);
  CHECK(survivors() == 0);
}

struct Fragile : Tracked {
  static inline int copies_left = 0;

  using Tracked::Tracked;
  Fragile(const Fragile& other) : Tracked(other) {
    if (--copies_left < 0) throw std::runtime_error("copy");
  }
  Fragile& operator=(const Fragile&) = default;
};

TEST_CASE("a copy that throws leaves a container as it was") {
  const int copies = GENERATE(0, 1, 3);
  REQUIRE(survivors() == 0);
  Vector<Fragile> vector(4);
  Map<int, Fragile> map;
  for (int key = 0; key < 4; ++key) map.try_emplace(key, key);
  const auto fails = [&](FunctionRef<void()> change, int after) {
    Fragile::copies_left = after;
    CHECK_THROWS_AS(change(), std::runtime_error);
    CHECK(Tracked::alive == 8);
  };
  fails([&] { vector.push_back(vector[0]); }, copies);
  fails([&] { vector.reserve(99); }, copies);
  fails([&] { vector.resize(9, vector[0]); }, copies);
  fails([&] { Vector<Fragile>{vector}.clear(); }, copies);
  fails([&] { Map<int, Fragile>{map}.clear(); }, copies);
  fails([&] { map.emplace(9, vector[0]); }, 0);
  CHECK((vector.size() == 4 && map.size() == 4));
  CHECK(std::all_of(vector.begin(), vector.end(), std::mem_fn(&Tracked::is_intact)));
}

TEST_CASE("Vector has the rest of std::vector's interface") {
  static_assert(std::ranges::contiguous_range<Vector<int>> && std::ranges::contiguous_range<const Vector<int>>);
  std::istringstream numbers("3 1 2");
  Vector v(std::istream_iterator<int>{numbers}, {});
  sort(begin(v), end(v));
  CHECK((v == Vector{1, 2, 3} && v < Vector{1, 3} && v != Vector<int>(3, 1)));
  CHECK((v.cend() - v.begin() == 3 && v.begin() < v.cend() && size(v) == 3));
  CHECK_THROWS_AS(v.at(3), std::out_of_range);
  CHECK_THROWS_AS(v.reserve(SIZE_MAX), std::length_error);
  CHECK_THROWS_AS(v.resize(SIZE_MAX), std::length_error);
  CHECK_THROWS_AS(v.insert(v.end(), SIZE_MAX - 1, 0), std::length_error);
  CHECK_THROWS_AS(v.reserve(v.max_size()), std::bad_alloc);
  v.insert(v.begin() + 1, v.begin(), v.end());
  CHECK(v == Vector{1, 1, 2, 3, 2, 3});

  std::priority_queue<int, Vector<int>> queue(v.begin(), v.end());
  CHECK(queue.top() == 3);
  Vector<std::unique_ptr<int>> owners(2);
  owners.insert(owners.begin(), std::make_unique<int>(5));
  CHECK(*owners[0] == 5);
  Vector<bool> flags(2, true);
  flags.flip();
  CHECK(!flags[1]);
  CHECK(Vector<std::atomic<int>>(3).back() == 0);
}

TEST_CASE("Map has the rest of std::unordered_map's interface") {
  static_assert(std::ranges::forward_range<Map<int, int>>);
  Map<std::string, std::unique_ptr<int>> map;
  CHECK((map.begin() == map.end() && map.bucket_size(map.bucket("none")) == 0));
  CHECK_THROWS_AS(map.at("none"), std::out_of_range);
  CHECK_THROWS_AS(map.reserve(SIZE_MAX), std::length_error);
  CHECK_THROWS_AS(map.max_load_factor(0), std::invalid_argument);

  auto value = std::make_unique<int>(1);
  const auto* const first = &map["first"];
  CHECK(!map.try_emplace("first", std::move(value)).second);
  CHECK(value != nullptr);  // NOLINT(bugprone-use-after-move): it must not have been taken
  map.max_load_factor(0.5);
  for (int i = 0; i < 1000; ++i) map.insert({std::to_string(i), nullptr});
  auto moved = std::move(map);
  CHECK(first == &moved.at("first"));
  CHECK(moved.load_factor() <= 0.5);
  std::size_t in_buckets = 0;
  for (std::size_t bucket = 0; bucket < moved.bucket_count(); ++bucket) in_buckets += moved.bucket_size(bucket);
  CHECK(in_buckets == 1001);
  CHECK(Map<int, int>{{1, 2}, {3, 4}} == Map<int, int>{{3, 4}, {1, 2}});
  CHECK(Map<int, int>{{1, 2}} != Map<int, int>{{1, 3}});
}

TEST_CASE("Map spreads keys that differ only in a few bits") {
  const int shift = GENERATE(0, 4, 12, 32, 48);
  Map<std::uint64_t, int> map;
  for (std::uint64_t key = 0; key < 4096; ++key) map[key << shift];
  std::size_t longest = 0;
  for (std::size_t bucket = 0; bucket < 4096; ++bucket) longest = std::max(longest, map.bucket_size(bucket));
  CHECK(longest <= 12);
}

TEST_CASE("String") {
  const String text = String("hello") + ", " + std::string("world");
  const String part = text.substr(7);
  CHECK(part.data() == text.data() + 7);
  CHECK((part == "world" && "world" == part && part == std::string("world") && part == std::string_view("world")));
  CHECK((text < part && part > "a" && std::string("a") < part && part != text && String() == ""));
  CHECK((text.substr(12).empty() && text.substr(1, 2) == "el" && text.find(',') == 5 && text.ends_with(part)));
  CHECK_THROWS_AS(text.substr(13), std::out_of_range);
  CHECK(String(std::string_view("a\0b", 3)).size() == 3);
  CHECK((std::ostringstream() << "<" + part).str() == "<world");

  String kept = (String(std::string(1000, 'x')) + "tail").substr(1000);
  collect();
  for (int i = 0; i < 100; ++i) (void)String(std::string(1004, 'y'));
  kept += kept;
  CHECK(kept.str() == "tailtail");

  Map<String, int, std::hash<String>, std::equal_to<>> counts{{part, 1}};
  CHECK((counts.contains(std::string_view("world")) && counts.count("hello") == 0 && counts["world"] == 1));
}

TEST_CASE("a Map tells apart String keys of any length, even when their hashes collide") {
  struct Collide {
    std::size_t operator()(const String& /*key*/) const { return 0; }
  };
  const auto key = [](std::size_t size, char last) {
    return String(std::string(size, 'k')) + std::string_view(&last, 1);
  };
  Map<String, std::size_t, Collide> sizes{{String(), 99}};
  for (std::size_t size = 0; size < 40; ++size) sizes[key(size, 'a')] = size;
  for (std::size_t size = 0; size < 40; ++size) {
    CHECK((sizes.at(key(size, 'a')) == size && !sizes.contains(key(size, 'b'))));
    auto node = sizes.extract(key(size, 'a'));
    node.key() = key(39 - size, 'c');
    sizes.insert(std::move(node));
    CHECK((sizes.at(key(39 - size, 'c')) == size && !sizes.contains(key(size, 'a'))));
  }
  CHECK(sizes.at("") == 99);
}

}  // namespace
}  // namespace weft::test
