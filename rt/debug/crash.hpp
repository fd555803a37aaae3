// Reports the ways in which a goroutine can end the process: a fault, abort(), an escaped exception and base::fatal;
// and SIGQUIT. The handlers that the host had installed keep working, and plain threads' failures are theirs alone.
#pragma once

namespace weft::rt {

void install_crash_handlers();
void remove_crash_handlers();

}  // namespace weft::rt
