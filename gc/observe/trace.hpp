// The trace's events, in memory. Each P writes to a lane of its own, and threads with no P share lane 0. A lane takes a
// chunk at a time from one bounded store.
//
// The trace is whole from Recording::begin to Recording::end: reusing a chunk moves the beginning past all that was in
// it, and running out of chunks ends the trace for every lane.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/os.hpp"
#include "base/spin.hpp"

namespace weft::gc::trace {

enum class Kind : std::uint8_t {
  // A goroutine's change of state. The codes are the scheduler's.
  kRun,   // `detail` is the return address of the call that made it
  kStop,  // `code` is its new status, and `detail` what it waits for
  kWake,  // `code` is its old status
  // Spans, which end at `detail`.
  kShift,    // `code` is a Role, and `subject` the bytes scanned
  kPause,    // `code` is whether the world did stop
  kMarking,  // `subject` is the cycle
};

struct Event {
  Kind kind{};
  std::uint8_t code = 0;
  std::uint16_t lane = 0;   // record() fills it in,
  std::int32_t thread = 0;  // and this too in lane 0
  base::Nanos time = 0;
  std::uint64_t subject = 0;  // a goroutine, unless stated
  std::int64_t detail = 0;
};

alignas(base::kCacheLine) inline constinit base::Relaxed<bool> is_on;

// Takes a spin lock, in a critical section of its own.
void record(Event event);

inline void record_span(Kind kind, std::uint8_t code, std::uint64_t subject, base::Nanos start, base::Nanos end) {
  if (is_on) [[unlikely]]
    record({.kind = kind, .code = code, .time = start, .subject = subject, .detail = end});
}

struct Recording {
  base::Nanos begin = 0;
  base::Nanos end = 0;
  bool ran_out = false;
  std::vector<Event> events;  // in order of time; some may be from before `begin`
};

// One caller starts a trace and later stops it, and reads it only in between. Throws std::bad_alloc.
void start(std::size_t max_bytes, bool is_ring);
Recording read();
void stop();

}  // namespace weft::gc::trace
