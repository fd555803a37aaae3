#include "gc/mark/roots.hpp"

#include <array>
#include <atomic>
#include <bit>
#include <mutex>
#include <weft/gc/slot.hpp>

#include "base/fatal.hpp"
#include "base/metadata.hpp"
#include "base/spin.hpp"

namespace weft::gc::roots {
namespace {

constexpr unsigned kLeafShift = 16;
constexpr unsigned kFanoutBits = 11;  // three levels cover the other 32 bits of an address
constexpr std::size_t kLeafSlots = (std::size_t{1} << kLeafShift) / sizeof(void*);
constexpr int kLeavesAtOnce = 8;

struct alignas(base::kCacheLine) Leaf {
  base::SpinLock lock;
  base::Relaxed<std::uint32_t> count;
  const std::uintptr_t* first_slot = nullptr;
  Leaf* older = nullptr;
  std::array<std::uint64_t, kLeafSlots / 64> bits{};
};

// Links are stored once, with release, and read with acquire, so a node is seen whole.
template <class Child>
using Node = std::array<std::atomic<Child*>, std::size_t{1} << kFanoutBits>;

constinit Node<Node<Node<Leaf>>> tree{};
constinit base::SpinLock growth_lock;
constinit std::atomic<Leaf*> newest{nullptr};
constinit std::atomic<Leaf*> pending{nullptr};

template <class Child>
[[gnu::noinline]] Child& grow(std::atomic<Child*>& link, std::uintptr_t address) {
  if (address > detail::kAddressMask)
    base::fatal("a Ptr lives at {:#x}, beyond the 48-bit addresses that weft supports", address);
  const std::lock_guard lock(growth_lock);
  if (Child* child = link.load(std::memory_order_relaxed)) return *child;
  auto* child = base::new_metadata<Child>();
  if constexpr (std::is_same_v<Child, Leaf>) {
    child->first_slot = reinterpret_cast<const std::uintptr_t*>(address >> kLeafShift << kLeafShift);
    child->older = newest.load(std::memory_order_relaxed);
    newest.store(child, std::memory_order_release);
  }
  link.store(child, std::memory_order_release);
  return *child;
}

template <class Child>
Child& descend(Node<Child>& node, std::uintptr_t address, unsigned level) {
  std::atomic<Child*>& link = node[(address >> (kLeafShift + level * kFanoutBits)) % node.size()];
  Child* child = link.load(std::memory_order_acquire);
  return child != nullptr ? *child : grow(link, address);
}

void assign(const std::uintptr_t* slot, bool is_root) {
  const auto address = reinterpret_cast<std::uintptr_t>(slot);
  Leaf& leaf = descend(descend(descend(tree, address, 2), address, 1), address, 0);
  const std::size_t index = address / sizeof(void*) % kLeafSlots;
  const std::uint64_t bit = std::uint64_t{1} << (index % 64);
  const std::lock_guard lock(leaf.lock);
  std::uint64_t& bits = leaf.bits[index / 64];
  if (((bits & bit) != 0) == is_root) return;
  bits ^= bit;
  leaf.count += is_root ? 1U : ~0U;
}

void scan(Leaf& leaf, FunctionRef<void(const std::uintptr_t*)> visit) {
  if (leaf.count == 0) return;
  const std::lock_guard lock(leaf.lock);
  for (std::size_t group = 0; group < leaf.bits.size(); ++group) {
    for (std::uint64_t bits = leaf.bits[group]; bits != 0; bits &= bits - 1) {
      visit(leaf.first_slot + group * 64 + std::countr_zero(bits));
    }
  }
}

}  // namespace

void add(const std::uintptr_t* slot) { assign(slot, true); }

void remove(const std::uintptr_t* slot) { assign(slot, false); }

void begin_scan() { pending = newest.load(std::memory_order_acquire); }

bool any_pending() { return pending != nullptr; }

bool scan_next(FunctionRef<void(const std::uintptr_t*)> visit) {
  Leaf* first = pending;
  Leaf* end = nullptr;
  do {
    if (first == nullptr) return false;
    end = first;
    std::size_t slots = 0;
    for (int i = 0; i < kLeavesAtOnce && end != nullptr && slots < kLeafSlots / 2; ++i, end = end->older) {
      slots += end->count;
    }
  } while (!pending.compare_exchange_weak(first, end));
  for (; first != end; first = first->older) scan(*first, visit);
  return true;
}

void each(FunctionRef<void(const std::uintptr_t*)> visit) {
  for (Leaf* leaf = newest.load(std::memory_order_acquire); leaf != nullptr; leaf = leaf->older) scan(*leaf, visit);
}

}  // namespace weft::gc::roots
