// The leak cycle: a concurrent mark whose roots leave out the goroutines that only another could wake.
//
// Whenever the marker finds the means to wake one, or a way into its frames, that goroutine becomes a root at once, so
// the work is linear and takes no extra pause. Those left over are confirmed, become kLeaked, and are then marked like
// any other, so that their memory stays valid: if one is woken after all, it simply runs.
#pragma once

#include <weft/leakcheck/leaks.hpp>

#include "base/spin.hpp"
#include "leakcheck/proof/graph.hpp"

namespace weft::leakcheck {

// Runs one, or a few if that may settle a doubt, and calls `read` with the last one's graph, under an rt::Inspection.
// Only from a goroutine that run_detector() started. Calls take turns.
// A thorough one takes no earlier proof on trust, and finds every pointer into the leaks' frames.
void run_leak_cycle(base::Range caller_stack, bool is_thorough, FunctionRef<void(const Graph&)> read);

// From `read`, if it has woken leaks: the next cycle proves the others again, and counts no retraction.
void forget_proofs();

// For those whose turn it is to write, and anyone to read.
struct Counters {
  base::Relaxed<std::size_t> leaked;
  base::Relaxed<std::size_t> suspects;
  base::Relaxed<std::size_t> retained_bytes;
  base::Relaxed<std::uint64_t> checks;
  base::Relaxed<std::uint64_t> retracted;
  base::Relaxed<std::uint64_t> confirmations;
  base::Relaxed<base::Nanos> confirmation_time;
};
inline constinit Counters counters;

// A main goroutine in an empty select is waiting for the program to end, as its author meant.
inline bool is_parked_main(const rt::Goroutine& goroutine) {
  return goroutine.is_main && goroutine.reason == rt::WaitReason::kEmptySelect;
}

// The record, and the pages of its stack that are in use.
std::size_t own_bytes(const rt::Goroutine& goroutine, const void* context);

}  // namespace weft::leakcheck
