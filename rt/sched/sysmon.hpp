// The monitor thread. It holds no P and takes no libc lock, so it goes on whatever the goroutines do.
#pragma once

#include "base/os.hpp"
#include "base/spin.hpp"

namespace weft::rt {

void start_sysmon();
void stop_sysmon();

// A P has stopped being idle. sysmon sleeps for long only while all are.
void rouse_sysmon();
// Goroutines are waiting for a P that sysmon may have to take back.
void hurry_sysmon();

// At most about 10 ms behind while any goroutine runs.
alignas(base::kCacheLine) inline constinit base::Relaxed<base::Nanos> coarse_now;

// How long the cgroup has been throttled since the runtime started, summed over CPUs. Allocates nothing.
base::Nanos throttled_time();

}  // namespace weft::rt
