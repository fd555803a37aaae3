// Turns candidates into proofs, in the pause that ends a leak cycle's marking.
//
// The marker has seen a snapshot of the managed heap. That is not enough in C++: a raw pointer may lie where the marker
// does not look, and moves with no barrier. So this looks at all that the program holds now, in one consistent view,
// and follows whatever leads to a white object or into a sleeper's frames. It marks nothing, since a pointer found that
// way may be stale. Then it works out what the remaining sleepers keep alive: any other white object is dead, and its
// destructor can still wake someone.
#pragma once

#include "base/os.hpp"
#include "leakcheck/proof/graph.hpp"

namespace weft::leakcheck {

struct Inquirer {
  const rt::Goroutine* detector;  // It holds nothing of the program's, so its stack does not count.
  base::Range caller_stack;
  bool is_thorough;
};

// Afterwards every sleeper that is stuck is proven so, and those that were spared have a cause that says why. Returns
// how long the search of all memory took, or 0 if there was no need for it.
//
// After a thorough one, nothing else points into the frames of a stuck sleeper that is neither kExposed nor kLent.
base::Nanos confirm(Graph& graph, const Inquirer& inquirer);

// Fills in the new proofs' causes, and whom each is stuck behind. It reads only the graph, so it needs no pause.
void assign_blame(Graph& graph);

}  // namespace weft::leakcheck
