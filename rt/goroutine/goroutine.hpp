// A goroutine's record: Go's G.
//
// Whoever holds a goroutine's context owns its stack. A thread takes the context to run the goroutine, and it is put
// back only after the switch away is complete, so a goroutine can be woken and queued while it is still on its way out.
// The collector and the profilers take it in the same way, to keep the goroutine still while they read its stack.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <weft/rt/go.hpp>

#include "base/guest_frames.hpp"
#include "base/spin.hpp"
#include "gc/host.hpp"
#include "rt/goroutine/stack.hpp"
#include "rt/goroutine/wait_reason.hpp"
#include "rt/sync/read_locks.hpp"

namespace weft::rt {

struct GoroutineClock;
struct Machine;
class Wait;

enum class Status : std::uint8_t {
  kDead,
  kNewborn,  // its closure is being built
  kRunnable,
  kRunning,
  kSyscall,
  kWaiting,
  kLeaked,  // waiting, and proven to stay so
};

// The context of a goroutine that someone holds. One that has not run yet has a null context.
inline void* const kHeld = reinterpret_cast<void*>(1);

// Records are never constructed or unmapped: zeroed memory is a dead goroutine, and a pointer to one is always safe to
// read.
struct alignas(base::kCacheLine) Goroutine {
  std::atomic<void*> context;
  Goroutine* next;  // in a GoroutineList
  void (*entry)(void* closure);
  Wait* wait;  // while it is waiting
  Stack stack;
  Machine* machine;  // where it runs, or last ran
  base::Relaxed<std::uint32_t> scanned_cycle;
  base::Relaxed<Status> status;
  base::Relaxed<WaitReason> reason;
  base::Relaxed<std::uint8_t> watch;  // not 0 while it is being timed: rt/observe/status.hpp
  bool is_bound;  // Only `machine` can run it: it is locked to that thread, or was stopped there by a signal.

  // Scanned as a root, like a stack.
  alignas(base::kCacheLine) std::array<std::byte, detail::kClosureBytes> closure;

  std::uint64_t id;
  std::uint64_t parent_id;                   // 0 if a plain thread started it
  std::uintptr_t created_at;                 // a return address
  base::Relaxed<base::Nanos> waiting_since;  // by the coarse clock
  // Managed objects, which are roots. Only the goroutine changes them, and a child starts with its parent's heritage.
  const void* heritage;
  void* locals;
  std::uint32_t thread_locks : 24;
  bool is_evicted;                  // It is being unwound, as a leak.
  bool is_system;                   // the runtime's own
  bool is_main;                     // started by run() on a plain thread
  base::Relaxed<bool> is_withheld;  // from the root jobs, by an Inquiry
  base::Relaxed<std::uint8_t> closure_bytes;
  GoroutineClock* clock;
  const base::GuestFrame* guest_frames;  // the innermost; only the goroutine changes it
  gc::Account account;
  ReadLocks read_locks;

  // Acquire and release pass the stack from one holder to the next. Returns kHeld if someone else has it.
  void* try_take_context() { return context.exchange(kHeld, std::memory_order_acquire); }
  // The same without an exchange, for the thread that has dequeued it while no marker or inspector may be about.
  void* take_unshared_context() {
    void* const taken = context.load(std::memory_order_acquire);
    base::shake();
    if (taken != kHeld) context.store(kHeld, std::memory_order_relaxed);
    return taken;
  }
  void put_context(void* taken) { context.store(taken, std::memory_order_release); }
  // For a goroutine that is not running, whose context can only be held briefly.
  void* take_context() {
    for (base::Backoff backoff;; backoff.wait()) {
      if (void* taken = try_take_context(); taken != kHeld) return taken;
    }
  }
};
static_assert(sizeof(Goroutine) <= 256, "each parked goroutine pays for this");

// Null on a plain thread, on a scheduler's stack and inside blocking().
inline Goroutine* current_goroutine() { return detail::thread_state().goroutine; }

// As above, but inside blocking() it is the goroutine that called that.
inline Goroutine* calling_goroutine() {
  const detail::ThreadState& thread = detail::thread_state();
  return thread.goroutine != nullptr ? thread.goroutine : thread.aside;
}

}  // namespace weft::rt
