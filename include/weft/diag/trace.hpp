// A timeline of the scheduler and the collector, for https://ui.perfetto.dev.
#pragma once

#include <cstddef>
#include <iosfwd>

namespace weft {

struct TraceOptions {
  std::size_t max_bytes = std::size_t{16} << 20U;  // of events in memory, at 32 bytes each; 64 KiB or more
  bool flight_recorder = false;                    // When that is full, forget the oldest events instead of stopping.
};

// Records for as long as it exists.
class Trace {
 public:
  // Throws std::logic_error if another exists, and std::invalid_argument if `max_bytes` is too small.
  explicit Trace(TraceOptions options = {});
  ~Trace();
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;

  // Writes what it holds, as Trace Event JSON, and goes on recording. Throws std::ios_base::failure if the stream
  // fails.
  void write(std::ostream& out) const;
};

}  // namespace weft
