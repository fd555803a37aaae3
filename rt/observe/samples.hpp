// What the scheduler records for the block, mutex and threadcreate profiles.
#pragma once

#include "base/pages.hpp"
#include "base/sample_table.hpp"
#include "base/spin.hpp"
#include "rt/goroutine/wait_reason.hpp"

namespace weft::rt {

// Contentions, and their nanoseconds of delay.
inline constinit base::SampleTable block_samples{16 * base::kMiB};
inline constinit base::SampleTable mutex_samples{16 * base::kMiB};
// Threads, by the stack that asked for each.
inline constinit base::SampleTable thread_samples{base::kMiB};

inline constinit base::Relaxed<base::Nanos> block_rate;  // The kBlockProfiler observes while it is not 0.
inline constinit base::Relaxed<int> mutex_fraction;

// These unwind the caller's stack, if they take a sample.

// The caller has been blocked.
void sample_block(WaitReason reason, base::Nanos delay);
// The caller has kept others from a lock, for this long between them.
void sample_contention(base::Nanos delay);

}  // namespace weft::rt
