// A special cycle, in which some roots are withheld until the marker shows a reason to scan them.
#pragma once

#include <cstdint>

namespace weft::gc {

class Marker;

// All but prepare() are called in critical sections; saw() and reached() from many threads at once, from signal
// handlers too, and perhaps more than once for the same thing.
class Inquiry {
 public:
  // Called by run_cycle()'s caller once the cycle is its own and the heap is swept, before the first pause. This is the
  // time to watch() objects, and to tell the host which roots to withhold. False calls the cycle off.
  virtual bool prepare() = 0;

  // The snapshot holds `word` at `slot`, and it either points to the stacks or is a tagged pointer into the arena.
  virtual void saw(const std::uintptr_t* slot, std::uintptr_t word, Marker& marker) = 0;
  // A watched object has been marked.
  virtual void reached(std::uintptr_t object, Marker& marker) = 0;

  // Called in a pause once all that the roots reach so far is marked; weak references count as strong. Returning true
  // ends the inquiry, and every root still withheld must have been deferred by then, or left to repeat_root_jobs().
  // Either way, marking goes on with whatever `marker` was given.
  virtual bool conclude(Marker& marker) = 0;

 protected:
  ~Inquiry() = default;
};

// Returns the start of the live object around `address`, or 0 if that is outside the heap. Only from prepare().
std::uintptr_t watch(std::uintptr_t address);

}  // namespace weft::gc
