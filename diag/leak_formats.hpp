#pragma once

#include <weft/leakcheck/report.hpp>

#include "diag/profile.hpp"

namespace weft::diag {

// The proven leaks. The first sample type counts them, and the second is the bytes that they retain.
Profile leak_profile(const LeakReport& report);

}  // namespace weft::diag
