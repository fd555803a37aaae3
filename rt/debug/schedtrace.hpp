#pragma once

#include "base/os.hpp"

namespace weft::rt {

// For sysmon: prints GODEBUG=schedtrace's report if one is due, and returns when the next is.
base::Nanos trace_scheduler(base::Nanos now);

}  // namespace weft::rt
