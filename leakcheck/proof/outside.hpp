// The memory that the collector never scans: globals, malloc's heap, and threads' stacks and registers.
//
// Left out, because their stale words would hide leaks, are the parts that cannot hold a pointer of the program's: the
// markers' work lists, the stacks of the runtime's own threads, and the dead part of each stack whose bounds are known.
#pragma once

#include <span>

#include "base/touched_pages.hpp"

namespace weft::leakcheck {

struct Outside {
  base::Range caller_stack;           // of the plain thread that asked for the cycle, if any
  std::span<const base::Range> skip;  // the caller's own tables, which must not move meanwhile
};

// In a pause. Stops every other thread that could touch that memory, calls `when_still`, and visits the memory. False
// if the view was partial or some thread may have run meanwhile.
bool search_outside(const Outside& outside, FunctionRef<void()> when_still, base::RangeVisitor visit);

}  // namespace weft::leakcheck
