#include "gc/mark/roots.hpp"

#include <bit>
#include <mutex>
#include <weft/gc/slot.hpp>

#include "base/fatal.hpp"
#include "base/metadata.hpp"

namespace weft::gc::roots {
namespace {

constexpr int kEmptyLeavesAtOnce = 64;

constinit base::SpinLock growth_lock;
constinit std::atomic<Leaf*> newest{nullptr};
constinit std::atomic<Leaf*> pending{nullptr};

template <class Child>
Child& grow(const std::uintptr_t* slot, Node<Child>& node, unsigned level) {
  std::atomic<Child*>& link = link_for(slot, node, level);
  if (Child* child = link.load(std::memory_order_relaxed)) return *child;
  auto* child = base::new_metadata<Child>();
  if constexpr (std::is_same_v<Child, Leaf>) {
    child->first_slot = slot - reinterpret_cast<std::uintptr_t>(slot) / sizeof *slot % Leaf::kSlots;
    child->older = newest.load(std::memory_order_relaxed);
    newest.store(child, std::memory_order_release);
  }
  link.store(child, std::memory_order_release);
  return *child;
}

bool may_have_roots(const Leaf& leaf) { return leaf.may_have_roots.load(std::memory_order_relaxed); }

void scan(Leaf& leaf, FunctionRef<void(const std::uintptr_t*)> visit) {
  using Eight = std::uint64_t __attribute__((may_alias));
  static_assert(std::endian::native == std::endian::little);
  if (!may_have_roots(leaf)) return;
  const std::lock_guard lock(leaf.lock);
  leaf.may_have_roots.exchange(false, std::memory_order_acquire);
  bool has_roots = false;
  for (std::size_t first = 0; first < Leaf::kSlots; first += sizeof(Eight)) {
    for (Eight flags = __atomic_load_n(reinterpret_cast<Eight*>(&leaf.flags[first]), __ATOMIC_ACQUIRE); flags != 0;
         flags &= flags - 1) {
      visit(leaf.first_slot + first + std::countr_zero(flags) / 8);
      has_roots = true;
    }
  }
  if (has_roots) leaf.may_have_roots.store(true, std::memory_order_relaxed);
}

}  // namespace

void add_in_new_leaf(const std::uintptr_t* slot) {
  if (base::is_forked_child) return;  // It never collects, and the lock may be held for ever.
  if (const auto address = reinterpret_cast<std::uintptr_t>(slot); address > detail::kAddressMask)
    base::fatal("a Ptr lives at {:#x}, beyond the 48-bit addresses that weft supports", address);
  const base::Critical critical;
  const std::lock_guard lock(growth_lock);
  grow(slot, grow(slot, grow(slot, tree, 2), 1), 0).add(slot);
}

[[gnu::noinline]] void remove_while_read(Leaf& leaf, const std::uintptr_t* slot) {
  const std::lock_guard lock(leaf.lock);
  leaf.set_flag(slot, false);
}

void begin_reading() { is_being_read.store(true, std::memory_order_relaxed); }

void end_reading() { is_being_read.store(false, std::memory_order_release); }

void begin_scan() { pending = newest.load(std::memory_order_acquire); }

bool any_pending() { return pending != nullptr; }

bool scan_next(FunctionRef<void(const std::uintptr_t*)> visit) {
  Leaf* first = pending;
  Leaf* last = nullptr;
  do {
    if (first == nullptr) return false;
    last = first;
    for (int i = 1; i < kEmptyLeavesAtOnce && last->older != nullptr && !may_have_roots(*last); ++i) last = last->older;
  } while (!pending.compare_exchange_weak(first, last->older));
  scan(*last, visit);
  return true;
}

void each(FunctionRef<void(const std::uintptr_t*)> visit) {
  for (Leaf* leaf = newest.load(std::memory_order_acquire); leaf != nullptr; leaf = leaf->older) scan(*leaf, visit);
}

}  // namespace weft::gc::roots
