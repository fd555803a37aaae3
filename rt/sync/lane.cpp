#include "rt/sync/lane.hpp"

#include <algorithm>
#include <array>

namespace weft::rt {
namespace {

struct alignas(base::kCacheLine) Counter {
  std::atomic<Serial> issued{0};
};
constinit std::array<Counter, kMaxLanes> counters;

}  // namespace

std::size_t lane_count() { return std::clamp<std::size_t>(all_processors().size(), 1, kMaxLanes); }

Serial assign_serial(std::atomic<Serial>& place) {
  const std::size_t lane = current_lane();
  const Serial fresh = (counters[lane].issued.fetch_add(1, std::memory_order_relaxed) + 1) * kMaxLanes + lane;
  Serial earlier = 0;
  return place.compare_exchange_strong(earlier, fresh, std::memory_order_relaxed) ? fresh : earlier;
}

}  // namespace weft::rt
