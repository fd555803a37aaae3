#pragma once

namespace weft::rt {

// Starts the runtime, unless it has been.
void ensure_started();

}  // namespace weft::rt
