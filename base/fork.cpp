#include "base/fork.hpp"

#include "base/fatal.hpp"

void weft::base::die_in_forked_child() noexcept {
  fatal(
      "weft cannot be used in a forked child, which has none of its threads; exec or exit, or fork before using weft");
}
