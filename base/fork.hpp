// A forked child has a copy of the runtime's state, locks and half-made changes included, but none of its threads.
#pragma once

namespace weft::base {

// Set in the child, while it has one thread.
inline constinit bool is_forked_child = false;

[[noreturn]] void die_in_forked_child() noexcept;

inline void refuse_if_forked() noexcept {
  if (is_forked_child) [[unlikely]]
    die_in_forked_child();
}

}  // namespace weft::base
