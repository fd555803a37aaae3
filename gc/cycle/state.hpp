// What the parts of a cycle share. gc/collector.hpp describes the phases.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "base/spin.hpp"
#include "gc/collector.hpp"
#include "gc/host.hpp"
#include "gc/pacer.hpp"

namespace weft::gc {

enum class Phase : std::uint8_t { kIdle, kStarting, kMarking, kEnding, kFinishing };

// Atomics here are sequentially consistent unless a use says otherwise: each that someone waits for is written before
// Host::notify() looks for waiters, and read after Host::wait() has announced one.
struct State {
  std::atomic<Host*> host{nullptr};
  std::atomic<Phase> phase{Phase::kIdle};
  std::atomic<std::uint32_t> cycles_done{0};

  // Set in the first pause.
  Cause cause = Cause::kHeap;
  bool is_inquiry = false;
  base::Relaxed<base::Nanos> mark_start;
  std::size_t heap_at_start = 0;

  // Bytes in objects, dead or alive, and in runs. Mutators add to it in batches.
  alignas(base::kCacheLine) std::atomic<std::size_t> heap_bytes{0};
  std::atomic<std::size_t> freed_bytes{0};  // ever taken off heap_bytes by a cycle

  // This cycle's sums, which markers add to in batches.
  alignas(base::kCacheLine) std::atomic<std::size_t> scan_work{0};
  std::atomic<std::int64_t> credit{0};  // scan work that workers have done and no debtor has claimed
  std::atomic<base::Nanos> assist_time{0};
  std::atomic<base::Nanos> worker_time{0};
  std::atomic<base::Nanos> idle_time{0};
  std::atomic<std::size_t> native_bytes{0};  // declared during marking
};

inline constinit State state;

// Only once start() has been called.
inline Host& host() { return *state.host.load(std::memory_order_relaxed); }

inline void ensure_started() {
  if (state.host.load(std::memory_order_acquire) == nullptr || is_host_stopped) [[unlikely]]
    start_default_host();  // pairs with start()
}

// Says that mark work has appeared. Does nothing in a pause, whose owner does it afterwards.
void call_for_markers();

}  // namespace weft::gc
