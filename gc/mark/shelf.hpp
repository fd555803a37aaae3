#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

#include "base/pages.hpp"
#include "base/spin.hpp"

namespace weft::gc {

// Grey objects that any marker may take. Each marker has its own, so no one lock serves them all.
class alignas(base::kCacheLine) Shelf {
 public:
  // Returns whether all shelves were bare before.
  bool put(std::span<const std::uintptr_t> greys);
  // Takes the newest, leaving at least half for others unless there are very few. Returns how many.
  std::size_t take(std::span<std::uintptr_t> room);
  // Frees the memory of a bare shelf that has grown large.
  void trim();
  // Only in a pause.
  [[nodiscard]] base::Range memory() const { return memory_; }

  // Sequentially consistent, like its updates: a marker that stops and a put() that races it cannot both miss the
  // other.
  static bool any_stocked() { return stocked_ != 0; }

 private:
  [[nodiscard]] std::uintptr_t* items() const { return reinterpret_cast<std::uintptr_t*>(memory_.base); }

  alignas(base::kCacheLine) static inline constinit std::atomic<int> stocked_{0};

  base::SpinLock lock_;
  base::Relaxed<std::size_t> size_;
  base::Range memory_;
};

}  // namespace weft::gc
