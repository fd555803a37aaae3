// Goroutine stacks. They cannot move, so each is a fixed reservation above a guard, committed page by page.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <weft/base/thread_state.hpp>

#include "base/pages.hpp"
#include "base/settings.hpp"
#include "rt/goroutine/pool.hpp"

namespace weft::rt {

// Code built with -fstack-clash-protection touches a large frame at least this often. On x86-64 a page would do; the
// rest is for libraries built without it.
#if defined(__x86_64__)
inline constexpr std::size_t kGuardBytes = 16 * base::kKiB;
#else
inline constexpr std::size_t kGuardBytes = 64 * base::kKiB;
#endif

inline constexpr std::size_t kStackClasses = 17;  // kMinStackSize and each doubling, up to kMaxStackSize
static_assert(base::kMinStackSize << (kStackClasses - 1) == base::kMaxStackSize);

struct Stack {
  // rt/goroutine/quarantine.hpp says what a clean stack is. Once open, it is of a kind that no goroutine wants.
  enum class Kind : std::uint8_t { kCommon, kClean, kUsedOnce };

  std::uintptr_t top;  // 0 until the goroutine first runs
  std::uint8_t size_class;
  Kind kind;

  [[nodiscard]] bool would_serve_as(const Stack& wanted) const {
    return size_class == wanted.size_class && kind == wanted.kind;
  }

  [[nodiscard]] std::size_t size() const { return base::kMinStackSize << size_class; }
  [[nodiscard]] base::Range range() const { return {top - size(), size()}; }
  [[nodiscard]] base::Range guard() const { return {top - size() - kGuardBytes, kGuardBytes}; }

  // Where the first frame goes. Were that the same for all, every goroutine's busiest lines would compete for the same
  // few cache sets.
  [[nodiscard]] std::uintptr_t start() const { return top - top / base::kMinStackSize * 7 % 24 * base::kCacheLine; }

  // The part nearest the top, where nearly all frames are.
  [[nodiscard]] detail::Window window() const { return (top - base::kMinStackSize) | 14U; }
  static_assert(base::kMinStackSize == 1U << 14U);
};

struct StackCaches {
  std::array<Pool::Cache, kStackClasses> common;
  Stack last_used_once{};  // It goes into quarantine with the next, by when its thread has left it.
};

void init_stacks(base::Range range);

// Throws std::invalid_argument if no stack can have that size.
std::uint8_t stack_class(std::size_t bytes);
inline constinit base::Relaxed<std::uint8_t> default_stack_class;

// The common stacks by class, and then the clean ones.
using StackPools = std::array<Pool, 2 * kStackClasses>;
StackPools& stack_pools();

// In critical sections. Running out of stacks is fatal, since the go() that wanted one has long returned.
void open_stack(Stack& stack, StackCaches& caches);
void close_stack(Stack& stack, StackCaches& caches);

}  // namespace weft::rt
