#pragma once

#include <chrono>

#include <weft/base/function_ref.hpp>

namespace weft::base {

// Lets a dying process try something that needs malloc or a lock, when the crash may have left those held or corrupt.
// Returns false if `work` threw, crashed or outlasted `limit`. It is then abandoned without unwinding, so the process
// is fit only to finish its report. Safe in a signal handler, for one thread at a time.
bool run_under_watchdog(std::chrono::milliseconds limit, FunctionRef<void()> work) noexcept;

}  // namespace weft::base
