// A goroutine's stack in Go's traceback format, for crashes and for profiles with debug=2:
//
//   goroutine 7 [chan send, 2 minutes]:
//   weft::Chan::send(...)
//           /usr/include/weft/rt/chan.hpp:80
//   app::serve::{lambda:41}(...)
//           /src/app.cpp:42 +0x5d
//   created by app::serve in goroutine 1
//           /src/app.cpp:41 +0x9a
#pragma once

#include <cstdint>
#include <string_view>

#include "base/escape.hpp"
#include "base/stack_frames.hpp"

namespace weft::base {

struct Traceback {
  std::uint64_t id = 0;
  std::string_view state{};  // "running", "chan send", "chan send (leaked)".
  std::int64_t minutes_waiting = 0;
  bool locked_to_thread = false;
  Pcs pcs{};
  std::uintptr_t creator_pc = 0;  // The call_site() that started it, or 0.
  std::uint64_t parent_id = 0;    // 0 if a plain thread started it.
};

// Go puts an empty line between goroutines; that is the caller's to write. Neither function allocates, except to look
// up new symbols. The sink gets many small pieces, so it should buffer them.
void write_traceback(TextSink sink, const Traceback& goroutine, FrameOptions options = {});

// Only the frames, as for a thread that runs no goroutine.
void write_frames(TextSink sink, Pcs pcs, FrameOptions options = {});

}  // namespace weft::base
