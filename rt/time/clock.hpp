// There is the real clock, and one for each synctest bubble. A timer keeps to the clock of whoever made it.
#pragma once

#include <cstdint>

#include "base/os.hpp"
#include "rt/goroutine/heritage.hpp"

namespace weft::rt {

// Small enough for a channel's padding. Bubbles' ids come round again, long after.
enum class ClockId : std::uint16_t { kReal };

// 2000-01-01 as a Unix time. The real clock counts from boot, so it is always earlier.
inline constexpr base::Nanos kBubbleEpoch = 946'684'800 * base::kSecond;

inline Bubble* bubble_of(const Goroutine& goroutine) {
  const Heritage* heritage = heritage_of(goroutine);
  return heritage != nullptr ? heritage->bubble.get() : nullptr;
}

// Null inside blocking(), where waits are the thread's and take real time.
inline Bubble* current_bubble() {
  const Goroutine* goroutine = current_goroutine();
  return goroutine != nullptr ? bubble_of(*goroutine) : nullptr;
}

ClockId clock_of(const Bubble& bubble);

inline ClockId current_clock() {
  const Bubble* bubble = current_bubble();
  return bubble == nullptr ? ClockId::kReal : clock_of(*bubble);
}

// A bubble's clock can be read only from inside.
inline bool can_read(ClockId clock) { return clock == ClockId::kReal || clock == current_clock(); }

// Throws Panic if the caller cannot read it.
base::Nanos read_clock(ClockId clock);

// What weft::now() says. The deadline of a Wait that a bubble counts as durable must be by this.
inline base::Nanos clock_now() { return read_clock(current_clock()); }

// Reads the real clock at most once.
class LazyNow {
 public:
  base::Nanos on(ClockId clock) {
    if (clock != ClockId::kReal) [[unlikely]]
      return read_clock(clock);
    return now_ != 0 ? now_ : now_ = base::now();
  }

 private:
  base::Nanos now_ = 0;
};

}  // namespace weft::rt
