// Ptrs that live where the collector does not scan: in globals, in malloc's memory, on plain threads' stacks.
//
// Each has a flag in a leaf that covers the 64 KiB around it, found through a radix tree. A flag is a whole byte, so
// that changing it takes no lock and no atomic step. Leaves are never freed, and cost an eighth of what they cover.
//
// A slot is read only under its leaf's lock, so that its memory is still there: from the pause that announces a reading
// until that is over, removing a slot takes the lock too.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "base/critical.hpp"
#include "base/spin.hpp"

namespace weft::gc::roots {

struct alignas(base::kCacheLine) Leaf {
  static constexpr unsigned kShift = 16;
  static constexpr std::size_t kSlots = (std::size_t{1} << kShift) / sizeof(void*);

  // Release and acquire: whoever finds this set, and clears it, finds the flags that were set before.
  std::atomic<bool> may_have_roots{false};
  base::SpinLock lock;
  const std::uintptr_t* first_slot = nullptr;
  Leaf* older = nullptr;
  alignas(base::kCacheLine) std::array<std::uint8_t, kSlots> flags{};

  void set_flag(const std::uintptr_t* slot, bool is_root) {
    // Release: a reader that finds the flag set finds the word, and not what the memory held before it was a Ptr.
    __atomic_store_n(&flags[reinterpret_cast<std::uintptr_t>(slot) / sizeof(void*) % kSlots], is_root,
                     __ATOMIC_RELEASE);
  }
  void add(const std::uintptr_t* slot) {
    set_flag(slot, true);
    may_have_roots.store(true, std::memory_order_release);
  }
};

// Three levels cover the other 32 bits of an address. Links are stored once, with release, and read with acquire, so a
// node is seen whole.
inline constexpr unsigned kFanoutBits = 11;
template <class Child>
using Node = std::array<std::atomic<Child*>, std::size_t{1} << kFanoutBits>;
inline constinit Node<Node<Node<Leaf>>> tree{};

template <class Child>
std::atomic<Child*>& link_for(const std::uintptr_t* slot, Node<Child>& node, unsigned level) {
  return node[(reinterpret_cast<std::uintptr_t>(slot) >> (Leaf::kShift + level * kFanoutBits)) % node.size()];
}

// Null until a slot in it has been added.
inline Leaf* find_leaf(const std::uintptr_t* slot) {
  auto* const upper = link_for(slot, tree, 2).load(std::memory_order_acquire);
  auto* const lower = upper != nullptr ? link_for(slot, *upper, 1).load(std::memory_order_acquire) : nullptr;
  return lower != nullptr ? link_for(slot, *lower, 0).load(std::memory_order_acquire) : nullptr;
}

[[gnu::cold]] void add_in_new_leaf(const std::uintptr_t* slot);
void remove_while_read(Leaf& leaf, const std::uintptr_t* slot);

// Set only in a pause, and cleared once the last slot has been read: the release and acquire order that before any
// removal that takes no lock.
alignas(base::kCacheLine) inline constinit std::atomic<bool> is_being_read{false};

// From anywhere. Something else holds the target until this returns, so a scan may miss it meanwhile.
inline void add(const std::uintptr_t* slot) {
  Leaf* const leaf = find_leaf(slot);
  leaf != nullptr ? leaf->add(slot) : add_in_new_leaf(slot);
}

// In a MutatorScope.
inline void remove(const std::uintptr_t* slot) {
  Leaf* const leaf = find_leaf(slot);
  if (leaf == nullptr) return;
  is_being_read.load(std::memory_order_acquire) ? remove_while_read(*leaf, slot) : leaf->set_flag(slot, false);
}

// These bracket the calls below, unless those are made in a pause. The first is for a pause.
void begin_reading();
void end_reading();

// In a pause: makes every leaf pending.
void begin_scan();
[[nodiscard]] bool any_pending();
// Visits the slots of a pending leaf. False if there was none.
bool scan_next(FunctionRef<void(const std::uintptr_t* slot)> visit);

// Visits every slot. Only in a pause or for a cycle's owner: a marker would pass over the leaf that this is reading.
void each(FunctionRef<void(const std::uintptr_t* slot)> visit);

}  // namespace weft::gc::roots
