// A trie of the keys' hashes. Readers follow AtomicPtrs and write nothing; the collector keeps whatever they are
// looking at. A writer locks the one branch that it changes. An entry's key and value never change, so a store makes a
// new entry.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <type_traits>
#include <utility>
#include <weft/gc/atomic_ptr.hpp>
#include <weft/gc/make.hpp>
#include <weft/rt/sync/mutex.hpp>

namespace weft {

// A map that any number of goroutines may use at once, at its best when they mostly read or use different keys. Values
// are copied out, so make a large or move-only one a Ptr.
template <class K, class V, class Hash = std::hash<K>, class Equal = std::equal_to<K>>
class ConcurrentMap {
 public:
  using InertType = ConcurrentMap;

  constexpr ConcurrentMap() noexcept = default;

  [[nodiscard]] std::optional<V> load(const K& key) const { return value_of(find(hash_of(key), key)); }
  [[nodiscard]] bool contains(const K& key) const { return find(hash_of(key), key) != nullptr; }

  void store(K key, V value) { replace_if(entry_for(std::move(key), std::move(value)), kAlways); }

  // Stores, and returns the value that was there.
  std::optional<V> exchange(K key, V value) {
    return value_of(replace_if(entry_for(std::move(key), std::move(value)), kAlways).found);
  }

  // The value that was there and true, or else `value`, now stored, and false.
  std::pair<V, bool> load_or_store(K key, V value) {
    if (const Ptr<Entry> found = find(hash_of(key), key)) return {found->value, true};
    const Ptr<Entry> entry = entry_for(std::move(key), std::move(value));
    const Result result = replace_if(entry, [](const Entry* found) { return found == nullptr; });
    return {(result.has_changed ? entry : result.found)->value, !result.has_changed};
  }

  // Stores if the key is there with the value `expected`.
  bool compare_and_store(K key, const V& expected, V value) {
    return replace_if(entry_for(std::move(key), std::move(value)), has_value(expected)).has_changed;
  }

  // Returns the value that was there.
  std::optional<V> erase(const K& key) { return value_of(erase_if(key, kAlways).found); }
  bool compare_and_erase(const K& key, const V& expected) { return erase_if(key, has_value(expected)).has_changed; }

  void clear() noexcept { root_ = nullptr; }

  // Calls `visit(key, value)`, which may use the map, and may return false to stop. No key is visited twice. One that
  // is stored or erased meanwhile may be seen before or after that, or missed.
  template <class Visit>
  void for_each(Visit&& visit) const {
    walk(root_.load(), visit);
  }

 private:
  static constexpr unsigned kLevelBits = 4;

  struct Node {
    const bool is_branch;
  };
  using Link = AtomicPtr<Node>;

  struct Entry : Node {
    using InertType = std::conditional_t<detail::is_inert<K>() && detail::is_inert<V>(), Entry, void>;
    Entry(std::uint64_t hash, K&& key, V&& value)
        : Node{false}, hash(hash), key(std::move(key)), value(std::move(value)) {}

    const std::uint64_t hash;
    Link next;  // with the very same hash
    const K key;
    const V value;
  };

  struct Branch : Node {
    using InertType = Branch;
    explicit Branch(Ptr<Branch> above = nullptr)
        : Node{true}, shift(above ? above->shift - kLevelBits : 64 - kLevelBits), parent(std::move(above)) {}

    Link& link(std::uint64_t hash) { return links[(hash >> shift) % links.size()]; }

    bool is_pruned = false;  // under the mutex
    const unsigned shift;
    const Ptr<Branch> parent;
    Mutex mutex;  // taken before its parent's
    std::array<Link, 1U << kLevelBits> links;
  };

  struct Result {
    Ptr<Entry> found;
    bool has_changed = false;
  };

  static constexpr auto kAlways = [](const Entry* /*found*/) { return true; };
  static auto has_value(const V& expected) {
    return [&expected](const Entry* found) { return found != nullptr && found->value == expected; };
  }

  // std::hash of an integer is the integer, so this spreads every bit over the top ones, where the trie starts.
  static std::uint64_t hash_of(const K& key) {
    const std::uint64_t hash = Hash()(key);
    return (hash ^ (hash >> 32U)) * 0x9e3779b97f4a7c15;
  }
  static Ptr<Entry> entry_for(K&& key, V&& value) {
    return make<Entry>(hash_of(key), std::move(key), std::move(value));
  }
  static std::optional<V> value_of(const Ptr<Entry>& entry) {
    return entry ? std::optional<V>(std::in_place, entry->value) : std::nullopt;
  }
  static Branch& as_branch(const Ptr<Node>& node) { return static_cast<Branch&>(*node); }
  static Entry& as_entry(const Ptr<Node>& node) { return static_cast<Entry&>(*node); }
  static bool matches(const Ptr<Node>& node, std::uint64_t hash, const K& key) {
    return as_entry(node).hash == hash && Equal()(as_entry(node).key, key);
  }

  Ptr<Entry> find(std::uint64_t hash, const K& key) const {
    Ptr<Node> node = root_.load();
    while (node && node->is_branch) node = as_branch(node).link(hash).load();
    while (node && !matches(node, hash, key)) node = as_entry(node).next.load();
    return static_pointer_cast<Entry>(node);
  }

  template <class Condition>
  Result replace_if(const Ptr<Entry>& entry, Condition condition) {
    return change_if(entry->hash, entry->key, entry, condition);
  }
  template <class Condition>
  Result erase_if(const K& key, Condition condition) {
    const std::uint64_t hash = hash_of(key);
    return find(hash, key) ? change_if(hash, key, nullptr, condition) : Result();
  }

  // Gives the key the entry `fresh`, or none, if `condition` holds of the one that it has.
  template <class Condition>
  Result change_if(std::uint64_t hash, const K& key, const Ptr<Entry>& fresh, Condition condition) {
    Ptr<Branch> branch;
    std::unique_lock lock = lock_branch(hash, branch);
    Link* link = &branch->link(hash);
    Ptr<Node> found = link->load();
    for (; found && !matches(found, hash, key); found = link->load()) link = &as_entry(found).next;
    Result result{static_pointer_cast<Entry>(found)};
    if (!condition(result.found.get())) return result;
    if (found) {
      const Ptr<Node> rest = as_entry(found).next.load();
      if (fresh) fresh->next = rest;
      *link = fresh ? Ptr<Node>(fresh) : rest;
      if (!fresh) prune(hash, branch, lock);
    } else if (fresh) {
      branch->link(hash) = join(branch, branch->link(hash).load(), fresh);
    }
    result.has_changed = true;
    return result;
  }

  // Finds and locks the last branch on the way to `hash`.
  std::unique_lock<Mutex> lock_branch(std::uint64_t hash, Ptr<Branch>& branch) {
    for (;;) {
      for (branch = root_.load(); !branch;) root_.compare_exchange(branch, make<Branch>());
      Ptr<Node> node = branch->link(hash).load();
      for (; node && node->is_branch; node = as_branch(node).link(hash).load())
        branch = static_pointer_cast<Branch>(node);
      std::unique_lock lock(branch->mutex);
      node = branch->link(hash).load();
      if (!branch->is_pruned && !(node && node->is_branch)) return lock;
    }
  }

  // What takes the place of the entries `old`, in `parent`, to hold `fresh` too. A new key goes first, so that a walk
  // that has passed an erased key does not meet it again.
  static Ptr<Node> join(const Ptr<Branch>& parent, const Ptr<Node>& old, const Ptr<Entry>& fresh) {
    if (!old || as_entry(old).hash == fresh->hash) {
      fresh->next = old;
      return fresh;
    }
    const Ptr<Branch> branch = make<Branch>(parent);
    branch->link(as_entry(old).hash) = old;
    branch->link(fresh->hash) = join(branch, branch->link(fresh->hash).load(), fresh);
    return branch;
  }

  // Unlinks empty branches, so that keys that come and go leave nothing behind.
  static void prune(std::uint64_t hash, Ptr<Branch>& branch, std::unique_lock<Mutex>& lock) {
    for (; branch->parent; branch = branch->parent) {
      for (const Link& link : branch->links) {
        if (link.load()) return;
      }
      branch->is_pruned = true;
      lock = std::unique_lock(branch->parent->mutex);
      branch->parent->link(hash) = nullptr;
    }
  }

  template <class Visit>
  static bool walk(Ptr<Node> node, Visit& visit) {
    if (node && node->is_branch) {
      for (const Link& link : as_branch(node).links) {
        if (!walk(link.load(), visit)) return false;
      }
      return true;
    }
    for (; node; node = as_entry(node).next.load()) {
      const Entry& entry = as_entry(node);
      if constexpr (std::is_void_v<decltype(visit(entry.key, entry.value))>) {
        visit(entry.key, entry.value);
      } else if (!visit(entry.key, entry.value)) {
        return false;
      }
    }
    return true;
  }

  AtomicPtr<Branch> root_;
};

}  // namespace weft
