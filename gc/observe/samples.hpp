// What the collector records for the heap and assist profiles.
#pragma once

#include <cstddef>

#include "base/pages.hpp"
#include "base/sample_table.hpp"
#include "base/spin.hpp"

namespace weft::gc {

// Bytes allocated, and bytes that the last cycle found alive. Every chosen object is in the first, by type and size.
// The second has stacks and labels too, for as many as the budget for unwinding allows.
inline constinit base::SampleTable type_samples{4 * base::kMiB};
inline constinit base::SampleTable heap_samples{16 * base::kMiB};
// Assists, and their nanoseconds.
inline constinit base::SampleTable assist_samples{8 * base::kMiB};

// A user who sets the rate gets a stack for every sample, whatever that costs.
inline constinit base::Relaxed<bool> is_heap_rate_exact;

// These two unwind the caller's stack. The caller keeps the object alive.
void sample_allocation(const void* object, std::size_t size, const char* type, double weight);
void sample_assist(base::Nanos time);

// Counts the sampled objects that are older than this cycle in or out of use. For the cycle's owner, after marking and
// before the dead are kept for their destructors.
void judge_sampled_objects();

}  // namespace weft::gc
