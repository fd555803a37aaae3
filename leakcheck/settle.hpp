#pragma once

#include "leakcheck/report/gather.hpp"

namespace weft::leakcheck {

// Waits until each goroutine that the query covers has finished or is a proven leak, or until its patience runs out,
// and reports on those that are left. Only from a detector.
LeakReport settle(const Query& query);

}  // namespace weft::leakcheck
