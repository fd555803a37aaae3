#include "capi/guest.hpp"

#include "base/guest_frames.hpp"
#include "base/symbols.hpp"
#include "capi/errors.hpp"
#include "rt/goroutine/goroutine.hpp"

using namespace weft;
using namespace weft::capi;
using base::GuestFrame;

static_assert(sizeof(weft_frame) == sizeof(GuestFrame) && offsetof(weft_frame, caller) == offsetof(GuestFrame, caller));

namespace {

// Code inside blocking() uses this too, since others may be reading its goroutine's frames meanwhile.
[[gnu::tls_model("initial-exec")]] constinit thread_local const GuestFrame* thread_frames = nullptr;

const GuestFrame*& innermost() {
  rt::Goroutine* goroutine = rt::current_goroutine();
  return goroutine != nullptr ? goroutine->guest_frames : thread_frames;
}

}  // namespace

const void* capi::place_of_call(const void* return_address) {
  const GuestFrame* frame = innermost();
  return frame != nullptr && frame->site != 0 ? reinterpret_cast<const void*>(frame->site + 1) : return_address;
}

weft_site weft_site_of(const char* function, const char* file, int line) {
  return guarded([&] {
    base::find_guest_frames = [] { return innermost(); };
    return base::invent_pc(
        {required(function, "weft_site_of: the function"), required(file, "weft_site_of: the file"), line});
  });
}

// A signal may stop the goroutine, and have its frames read, at any instruction.

void weft_frame_enter(weft_frame* frame, weft_site site) {
  const GuestFrame*& head = innermost();
  frame->site = site;
  frame->caller = reinterpret_cast<const weft_frame*>(head);
  detail::signal_fence();
  head = reinterpret_cast<const GuestFrame*>(frame);
}

void weft_frame_leave(const weft_frame* frame) {
  innermost() = reinterpret_cast<const GuestFrame*>(frame->caller);
  detail::signal_fence();
}
