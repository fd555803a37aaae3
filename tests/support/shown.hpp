#pragma once

#include "tests/support/catch.hpp"
#include "tests/support/process.hpp"

namespace weft::test {

// If the next assertion fails, it shows all that the child did, and not just the part that it looked at.
inline ProcessResult shown(ProcessResult result) {
  UNSCOPED_INFO(result);
  return result;
}

}  // namespace weft::test
