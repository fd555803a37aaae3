// The word inside every Ptr and handle, and the write barrier.
//
// The collector marks a snapshot: all that was reachable at its first pause, plus all that is allocated since. So the
// one thing that it must hear of is a pointer being overwritten before it has looked there. Storing a pointer needs no
// barrier, for whoever has it got it from the snapshot. A goroutine's own stack needs none either, since it is scanned
// before the goroutine runs.
//
// Every overwrite tests first and stores second. A goroutine that a signal stops between the two makes a store that
// missed the barrier, but it counts as made before the snapshot: nobody may read a slot while it is being written, the
// new value is still held by its source, and the stack and registers are scanned before the goroutine goes on. For the
// same reason a move fills its destination before it tests its source.
//
// A slot outside the range that the collector scans is registered as a root for as long as it is not null.
#pragma once

#include <cstdint>
#include <weft/base/thread_state.hpp>

namespace weft::detail {

// The bits of a slot that are an address. Channel handles keep a tag in the rest.
inline constexpr std::uintptr_t kAddressMask = (std::uintptr_t{1} << 48U) - 1;

// Scanned objects and goroutine stacks. Set before the first allocation, and so before any slot is filled.
extern Window scanned_window;

class Slot {
 public:
  constexpr Slot() noexcept = default;
  Slot(const Slot&) = delete;
  Slot& operator=(const Slot&) = delete;
  [[gnu::always_inline]] ~Slot() { clear(); }

  [[nodiscard, gnu::always_inline]] std::uintptr_t word() const noexcept { return word_; }

  // The slot must be null. Something else must keep the target alive until this returns.
  [[gnu::always_inline]] void fill(std::uintptr_t word) noexcept {
    if (word == 0) return;
    store(word);
    if (!holds(scanned_window, this)) [[unlikely]]
      add_root(word);
  }

  [[gnu::always_inline]] void set(std::uintptr_t word) noexcept { word_ == 0 ? fill(word) : replace(word); }

  [[gnu::always_inline]] void clear() noexcept {
    // NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): Clang 14 cannot see into structured bindings
    if (word_ != 0) replace(0);
  }

  // Sets this to `word`, which is derived from `source`, and clears that.
  [[gnu::always_inline]] void take(Slot& source, std::uintptr_t word) noexcept {
    if (this == &source) return;
    // A plain thread has nothing else to keep `source` alive in `p = std::move(p->next)`.
    if (word_ != 0 && quiet_window() == 0) [[unlikely]]
      return take_at_once(source, word);
    set(word);
    source.clear();
  }

 private:
  // The compiler may neither delay nor delete this store: a stale word would hide garbage, and leaks.
  [[gnu::always_inline]] void store(std::uintptr_t word) noexcept {
    word_ = word;
    asm volatile("" : : "m"(word_));
  }

  [[gnu::always_inline]] void replace(std::uintptr_t word) noexcept {
    if (holds(quiet_window(), this)) [[likely]] {
      store(word);
    } else {
      replace_with_barrier(word);
    }
  }

  void add_root(std::uintptr_t word) noexcept;
  void replace_with_barrier(std::uintptr_t word) noexcept;
  void take_at_once(Slot& source, std::uintptr_t word) noexcept;

  std::uintptr_t word_ = 0;
};

}  // namespace weft::detail
