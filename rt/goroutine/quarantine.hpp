// Stacks that nothing points into.
//
// A stack that is used again inherits every stale pointer to its earlier frames: in freed std::functions, map nodes and
// exceptions, and on the stacks of threads that have exited. The leak detector cannot tell those from live pointers, so
// they turn proofs into suspicions. Goroutines that are likely to be checked therefore get stacks from pools of their
// own, where each is wiped after one use and then waits behind thousands of others. That costs a page fault and a
// system call for each goroutine, so there is a limit to how many do.
#pragma once

#include <array>
#include <cstdint>

#include "rt/goroutine/stack.hpp"

namespace weft::rt {

inline constexpr std::uint32_t kCleanStacksPerCheck = 4096;

// Each that waits costs half a KiB of page tables.
inline constexpr std::size_t kLongestQuarantine = 65536;
// Less where guards take mappings, which is known before any stack has been used.
inline constinit base::Relaxed<std::size_t> quarantine_length{kLongestQuarantine};

// Goroutines with ids up to this get such stacks, so that a small program's reports are exact.
inline constinit base::Relaxed<std::uint64_t> last_quarantined_id{256};

// A `go` that has leaked once will leak again, so its goroutines get such stacks for as long as that is cheap. Sites
// that share an entry only get more of them.
inline constinit std::array<base::Relaxed<bool>, 1024> leaky_sites{};
inline base::Relaxed<bool>& is_leaky_site(std::uintptr_t created_at) {
  return leaky_sites[created_at / 4 % leaky_sites.size()];
}

// Whether there is one to spare for a leaky site. There are a thousand a second.
bool try_ration_clean_stack();

// In critical sections. The first returns 0 if there is no memory. No thread may still be on a stack given to the
// second.
std::uintptr_t take_clean_stack(Pool& pool, std::uint8_t size_class);
void quarantine_stack(Pool& pool, const Stack& stack);

// How many are waiting. Their pools count them as in use.
std::size_t quarantined_stacks();

}  // namespace weft::rt
