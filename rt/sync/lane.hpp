// Lanes spread what would be one contended word over the Ps. A lane is only a hint: a goroutine may move at any time,
// and plain threads share the Ps' lanes.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <weft/rt/sync/holder.hpp>

#include "rt/sched/processor.hpp"

namespace weft::rt {

inline constexpr std::size_t kMaxLanes = 256;

// It never falls.
std::size_t lane_count();

inline std::size_t current_lane() {
  const Processor* processor = current_processor();
  return processor != nullptr ? static_cast<std::size_t>(processor->id) % kMaxLanes
                              : detail::this_holder() / 2 % lane_count();
}

// Names an object that has no destructor to announce its end. Unlike an address, a serial is never used again.
using Serial = std::uint64_t;
inline constexpr unsigned kSerialBits = 55;

Serial assign_serial(std::atomic<Serial>& place);

// `place` is the object's, and starts at zero.
inline Serial serial_in(std::atomic<Serial>& place) {
  const Serial serial = place.load(std::memory_order_relaxed);
  return serial != 0 ? serial : assign_serial(place);
}

}  // namespace weft::rt
