// Where recent cycles and slow pauses are kept. Nothing here is called during a pause, or symbolises while recording.
#pragma once

#include <cstdint>
#include <weft/gc/history.hpp>

#include "base/os.hpp"
#include "base/unwind.hpp"

namespace weft::gc {

struct Pause;

inline constexpr base::Nanos kSlowPause = 250 * base::kMicrosecond;
inline constexpr std::size_t kLatecomerDepth = 48;

// In critical sections, signal handlers' too. A pause is known by its start, and its two halves come in either order.
void remember_cycle(const GcCycle& cycle);
void remember_slow_pause(base::Nanos start, const Pause& pause);
void remember_latecomer(base::Nanos start, std::uint64_t goroutine, base::Pcs pcs);

}  // namespace weft::gc
