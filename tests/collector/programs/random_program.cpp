// random_program SEED CYCLES: goroutines and plain threads move pointers about in every way there is, for that many
// cycles, and check each node that they meet against a model that holds only numbers. Pointers are moved more often
// than copied, so that most nodes have just one, and a single lost write loses the node.
#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <functional>
#include <mutex>
#include <random>
#include <string>
#include <thread>
#include <unordered_set>
#include <vector>
#include <weft/weft.hpp>

namespace {

using weft::Ptr;
using Id = std::uint32_t;  // 0 is null

constexpr std::size_t kEdges = 3;
constexpr Id kMostNodes = 1U << 22U;
constexpr int kGoroutines = 5;
constexpr int kThreads = 2;
constexpr int kLeastSteps = 2000;  // for each of them

struct Node {
  Id id = 0;
  std::array<Ptr<Node>, kEdges> edges;
  weft::Array<Id> payload;  // starts and ends with the id
};

struct MortalNode : Node {
  ~MortalNode() { *static_cast<volatile Id*>(&id) = 0; }
};

// A pointer, and what it should point to.
struct Ref {
  Ptr<Node> node;
  Id id = 0;
};

Ref take(Ref& ref) { return {std::move(ref.node), std::exchange(ref.id, 0)}; }

void check(const Node* node, Id id) {
  if (node == nullptr ? id == 0 : node->id == id && node->payload[0] == id && node->payload.end()[-1] == id) return;
  std::fprintf(stderr, "node %u should be at %p, but %#x is\n", id, static_cast<const void*>(node),
               node != nullptr ? node->id : 0);
  std::_Exit(1);
}

std::array<std::array<Id, kEdges>, kMostNodes> model;  // each node's edges, under its lock
std::atomic<Id> last_id;
std::array<weft::Mutex, 64> locks;

weft::Mutex& lock_for(std::size_t number) { return locks[number % locks.size()]; }

struct Shared {
  weft::Array<Ref> table = weft::make_array<Ref>(512);
  weft::Chan<Ref> queue{64};
  weft::AtomicPtr<Node> latest;
};

// The loop has no safepoint, so only a signal stops it, and at any instruction.
[[gnu::noinline]] void rotate_often(const weft::Array<Ptr<Node>>& ring, std::size_t times) {
  for (; times > 0; --times) {
    Ptr<Node> first = std::move(ring[0]);
    std::move(ring.begin() + 1, ring.end(), ring.begin());
    ring.end()[-1] = std::move(first);
  }
}

class Worker {
 public:
  Worker(Shared& shared, unsigned seed) : shared_(shared), random_(seed) {}

  void run(std::uint64_t cycles, bool is_goroutine) {
    for (int steps = 0; steps < kLeastSteps || steps % 64 != 0 || weft::gc_stats().cycles < cycles; ++steps) {
      step(is_goroutine);
    }
    check_all({hand_.begin(), hand_.end()});
  }

  static void check_all(std::vector<Ref> pending) {
    std::unordered_set<Id> seen;
    while (!pending.empty()) {
      const Ref ref = take(pending.back());
      pending.pop_back();
      check(ref.node.get(), ref.id);
      if (ref.id == 0 || !seen.insert(ref.id).second) continue;
      for (std::size_t edge = 0; edge < kEdges; ++edge) pending.push_back(follow(ref, edge));
    }
  }

 private:
  std::size_t below(std::size_t bound) { return random_() % bound; }
  Ref& any() { return hand_[below(hand_.size())]; }

  void step(bool is_goroutine) {
    Ref& ref = any();
    check(ref.node.get(), ref.id);
    switch (below(is_goroutine ? 22 : 20)) {
      case 0: ref = {}; return;
      case 1: return create(ref);
      case 2:
      case 3:
      case 4:
      case 5: return trade_with_edge(ref);
      case 6:
      case 7: return trade_with_table(ref);
      case 8: return descend(ref);
      case 9: return through_queue(ref);
      case 10: return through_goroutine(ref);
      case 11: return through_standard_containers(ref);
      case 12: return through_function(ref);
      case 13:
      case 14: return through_managed_containers(ref);
      case 15: return through_exception(ref);
      case 16: return through_weak(ref);
      case 17: return through_atomic(ref);
      case 18: return through_ring(ref);
      case 19: return lend_hand(ref);
      case 20: return borrow(ref);
      default:
        weft::blocking([&] {
          for (int i = 0; i < 4; ++i) step(false);
        });
    }
  }

  void create(Ref& ref) {
    if (last_id >= kMostNodes - kGoroutines - kThreads) return;
    Ref fresh{below(8) == 0 ? weft::make<MortalNode>() : weft::make<Node>(), ++last_id};
    Node& node = *fresh.node;
    node.payload = weft::make_array<Id>(1 + below(below(200) == 0 ? 20'000 : 40));
    node.id = node.payload[0] = node.payload.end()[-1] = fresh.id;
    if (below(2) != 0) {
      model[fresh.id][0] = ref.id;
      node.edges[0] = std::move(ref.node);
    }
    ref = take(fresh);
  }

  static Ref follow(const Ref& from, std::size_t edge) {
    const std::lock_guard lock(lock_for(from.id));
    return {from.node->edges[edge], model[from.id][edge]};
  }

  void descend(Ref& ref) {
    if (ref.id == 0) return;
    if (Ref child = follow(ref, below(kEdges)); child.id != 0) any() = take(child);
  }

  void trade_with_edge(Ref& ref) {
    const Ref& owner = any();
    if (owner.id == 0 || &owner == &ref) return;
    const std::size_t edge = below(kEdges);
    const std::lock_guard lock(lock_for(owner.id));
    ref.node = std::exchange(owner.node->edges[edge], std::move(ref.node));
    std::swap(model[owner.id][edge], ref.id);
  }

  void trade_with_table(Ref& ref) {
    const std::size_t index = below(shared_.table.size());
    const std::lock_guard lock(lock_for(index));
    std::swap(shared_.table[index], ref);
  }

  void through_queue(Ref& ref) {
    shared_.queue.send(take(ref));
    ref = *shared_.queue.recv();
  }

  // By way of a closure, another stack and an unbuffered channel.
  static void through_goroutine(Ref& ref) {
    const weft::Chan<Ref> reply;
    weft::go([reply, held = take(ref)]() mutable {
      weft::yield();
      reply.send(take(held));
    });
    ref = *reply.recv();
  }

  // Another goroutine empties a slot on this stack, and fills it again later.
  static void lend_hand(Ref& ref) {
    weft::WaitGroup done;
    done.go([&] {
      Ref held = take(ref);
      weft::yield();
      ref = take(held);
    });
    done.wait();
  }

  void through_standard_containers(Ref& ref) {
    deque_.push_back(take(ref));
    if (deque_.size() < 40) return;
    vector_.insert(vector_.begin(), take(deque_.front()));
    deque_.pop_front();
    if (vector_.size() < 20) return;
    ref = take(vector_.back());
    vector_.pop_back();
    vector_.shrink_to_fit();
  }

  void through_function(Ref& ref) {
    ref = std::exchange(function_, [held = take(ref)]() mutable { return take(held); })();
  }

  void through_managed_containers(Ref& ref) {
    managed_vector_.insert(managed_vector_.begin(), take(ref));
    if (managed_vector_.size() < 20) return;
    if (managed_vector_.size() > 40) managed_vector_.resize(20);
    const std::size_t key = below(64);
    if (const auto found = map_.find(key); found != map_.end()) {
      ref = take(found->second);
      map_.erase(found);
    } else {
      map_[key] = take(managed_vector_.back());
      managed_vector_.pop_back();
      managed_vector_.shrink_to_fit();
    }
    if (below(50) == 0) map_ = weft::Map<std::size_t, Ref>(map_);
  }

  static void through_exception(Ref& ref) {
    try {
      throw take(ref);
    } catch (Ref& thrown) {
      weft::yield();
      ref = take(thrown);
    }
  }

  void through_weak(Ref& ref) {
    const weft::Weak<Node> old = std::exchange(weak_, ref.node);
    const Id old_id = std::exchange(weak_id_, ref.id);
    if (Ptr<Node> revived = old.lock()) ref = {std::move(revived), old_id};
  }

  void through_atomic(Ref& ref) {
    ref.node = shared_.latest.exchange(ref.node);
    ref.id = ref.node ? ref.node->id : 0;
  }

  void through_ring(Ref& ref) {
    std::swap(ring_[0], ref.node);
    std::swap(ring_ids_[0], ref.id);
    const std::size_t times = below(200);
    rotate_often(ring_, times);
    std::rotate(ring_ids_.begin(), ring_ids_.begin() + times % ring_ids_.size(), ring_ids_.end());
  }

  // For a while, all that holds the node is a raw pointer into its middle.
  void borrow(Ref& ref) {
    if (ref.id == 0) return;
    auto* inside = reinterpret_cast<char*>(ref.node.get()) + sizeof(Node) / 2;
    asm volatile("" : "+r"(inside));
    ref.node = nullptr;
    below(2) == 0 ? weft::yield() : rotate_often(ring_, ring_.size() * below(20));
    asm volatile("" : "+r"(inside));
    ref.node = weft::ptr_to(reinterpret_cast<Node*>(inside - sizeof(Node) / 2));
  }

  Shared& shared_;
  std::minstd_rand random_;
  std::array<Ref, 8> hand_;
  std::deque<Ref> deque_;
  std::vector<Ref> vector_;
  weft::Vector<Ref> managed_vector_;
  weft::Map<std::size_t, Ref> map_;
  std::function<Ref()> function_ = [] { return Ref(); };
  weft::Weak<Node> weak_;
  Id weak_id_ = 0;
  std::array<Id, 16> ring_ids_{};
  weft::Array<Ptr<Node>> ring_ = weft::make_array<Ptr<Node>>(ring_ids_.size());
};

}  // namespace

int main(int /*argc*/, char** argv) {
  auto seed = static_cast<unsigned>(std::stoul(argv[1])) * 100;
  const std::uint64_t cycles = std::stoul(argv[2]);
  const Ptr<Shared> shared = weft::make<Shared>();
  for (int i = 0; i < 32; ++i) shared->queue.send({});

  weft::WaitGroup goroutines;
  for (int i = 0; i < kGoroutines; ++i) goroutines.go([&, seed = ++seed] { Worker(*shared, seed).run(cycles, true); });
  std::array<std::thread, kThreads> threads;
  for (std::thread& thread : threads) {
    thread = std::thread([&, seed = ++seed] { Worker(*shared, seed).run(cycles, false); });
  }
  goroutines.wait();
  for (std::thread& thread : threads) thread.join();

  weft::collect();
  Worker::check_all({shared->table.begin(), shared->table.end()});
  std::printf("nodes %u\ncycles %lu\n", last_id.load(), weft::gc_stats().cycles);
}
