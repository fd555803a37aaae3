#pragma once

#include <cstddef>

namespace weft::gc {

// Debits the caller's account with `bytes` allocated during marking, and returns once it is out of debt. A debtor takes
// the background workers' credit first, then scans, and waits for credit only if there is nothing to scan.
void assist(std::size_t bytes);

}  // namespace weft::gc
