#include "rt/goroutine/quarantine.hpp"

#include <algorithm>
#include <array>
#include <mutex>
#include <utility>

#include "gc/heap/arena.hpp"
#include "rt/sched/sysmon.hpp"

namespace weft::rt {
namespace {

struct Inmate {
  Pool* pool;
  std::uintptr_t piece;
  std::uint8_t size_class;
};

constinit base::SpinLock lock;
constinit std::array<Pool::Cache, kStackClasses> caches{};
constinit std::array<Inmate, kLongestQuarantine> ring{};
constinit base::Relaxed<std::size_t> admitted;
constinit base::Relaxed<base::Nanos> next_ration;

}  // namespace

bool try_ration_clean_stack() {
  const base::Nanos now = coarse_now;
  const base::Nanos due = std::max<base::Nanos>(next_ration, now - base::kSecond);
  if (due > now) return false;
  next_ration = due + base::kMillisecond;  // A lost update only gives out one more.
  return true;
}

std::uintptr_t take_clean_stack(Pool& pool, std::uint8_t size_class) {
  const std::lock_guard guard(lock);
  return pool.take(caches[size_class]);
}

void quarantine_stack(Pool& pool, const Stack& stack) {
  base::release(stack.range());
  Inmate inmate{&pool, stack.guard().base, stack.size_class};
  const std::lock_guard guard(lock);
  // Addresses are too scarce to leave idle under `ulimit -v`, and for very large stacks.
  if (gc::arena.is_reserved && stack.size() <= 16 * base::kMiB) {
    std::swap(inmate, ring[admitted % quarantine_length]);
    admitted += 1;
  }
  if (inmate.pool != nullptr) inmate.pool->give(caches[inmate.size_class], inmate.piece);
}

std::size_t quarantined_stacks() { return std::min<std::size_t>(admitted, quarantine_length); }

}  // namespace weft::rt
