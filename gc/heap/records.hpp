// Memory for spans' records and states, which come to as much as an eighth of the heap.
//
// They are cut from the heap's own pages, so that they go back to the kernel with them. A thread-caching allocator
// would keep what a sweeper frees until the thread that allocated it next ran, which in an idle process is never. These
// pages belong to no span, so the marker ignores pointers to them.
#pragma once

#include <cstddef>

#include "base/pages.hpp"

namespace weft::gc::records {

inline constexpr std::size_t kMostBytes = 4 * base::kKiB + 256;

// In critical sections. The memory is zeroed and starts a cache line. Null if there is none.
void* allocate(std::size_t bytes);
void free(void* record, std::size_t bytes);

}  // namespace weft::gc::records
