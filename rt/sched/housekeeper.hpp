// The thread for chores that may block or take long, and so cannot be sysmon's: making threads, and getting pages from
// the kernel and giving them back.
#pragma once

namespace weft::rt {

void start_housekeeper();
void stop_housekeeper();

// Safe in signal handlers.
void wake_housekeeper();

}  // namespace weft::rt
