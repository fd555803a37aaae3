#pragma once

#include <stdexcept>

namespace weft {

// Thrown where Go panics: a send on a closed channel, a second close, a negative WaitGroup counter.
struct Panic : std::logic_error {
  using logic_error::logic_error;
};

}  // namespace weft
