// Who marks, and how the end of marking is noticed.
//
// A marker shelves all its grey objects before it stops. So when the last one stops with no root pending and every
// shelf bare, only barriers and stack scans can have left any, on private stacks. That is a guess, made without locks;
// the pause that follows checks it, and marking resumes if it was wrong.
#pragma once

#include <cstddef>
#include <cstdint>

#include "gc/cycle/state.hpp"
#include "gc/mutator.hpp"

namespace weft::gc {

// In the first pause.
void begin_marking(int procs);

// In a pause: has the host's root jobs run again, for roots that it passed over before.
void repeat_root_jobs();

enum class Role : std::uint8_t { kAssist, kDedicated, kFractional, kIdle };

struct Shift {
  std::size_t work = 0;  // bytes scanned
  base::Nanos time = 0;
};

// Marks until `enough`, given the bytes scanned so far, or until there is nothing to take; then ends the cycle if that
// seems due. From Host::aside() or a P's own stack, outside any MutatorScope.
Shift mark(Role role, FunctionRef<bool(std::size_t work)> enough);

// In a pause: gathers every private stack and marks up to `budget` bytes. Returns whether nothing is left.
bool mark_in_pause(Marker& marker, std::size_t budget);

// What all markers have done in this cycle. In a pause, once: it resets their tallies.
Marker::Tally total_tally();

inline void pass_safepoint() {
  const Mutator* mutator = detail::thread_state().mutator;
  if (mutator != nullptr && mutator->interrupted()) host().safepoint();
}

// For roots that are found outside mark(), such as a stack about to run: shares them if markers are short of work.
inline void offer_greys(Marker& marker) {
  if (!Shelf::any_stocked()) marker.shelve_all();
}

// The barrier's part, inside a MutatorScope while marking.
inline void shade(Mutator& mutator, const std::uintptr_t* slot, std::uintptr_t word) {
  // Few enough that the last pause can usually finish what they lead to.
  constexpr std::size_t kMostHeldBack = 32;
  mutator.marker.shade(slot, word);
  if (mutator.marker.grey_count() >= kMostHeldBack) mutator.marker.shelve_all();
}

}  // namespace weft::gc
