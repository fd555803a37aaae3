#pragma once

namespace weft::rt {

// From now on, a forked child that uses weft fails with a message.
void watch_for_fork();

}  // namespace weft::rt
