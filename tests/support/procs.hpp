#pragma once

#include <weft/weft.hpp>

#include "tests/support/catch.hpp"

// Runs the rest of the test case once for each of these GOMAXPROCS.
#define AT_SEVERAL_PROCS()             \
  const int procs = GENERATE(1, 2, 8); \
  CAPTURE(procs);                      \
  weft::set_max_procs(procs)
