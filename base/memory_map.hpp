#pragma once

#include <span>

#include "base/touched_pages.hpp"

namespace weft::base {

// Visits the memory where the process may have stored something: its readable and writable mappings, less `skipped`
// (which this sorts; they may overlap), devices, guard regions, and pages that were never touched or that lie past the
// end of their file. Swapped-out pages count. What is visited can be read for as long as nobody unmaps or truncates it.
//
// Uses no malloc and about 8 KiB of stack, where it leaves addresses: skip the caller's own stack. Returns false if the
// view is partial, as when /proc is unreadable.
[[nodiscard]] bool visit_writable_memory(std::span<Range> skipped, RangeVisitor visit);

}  // namespace weft::base
