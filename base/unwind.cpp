#include "base/unwind.hpp"

#include <unwind.h>

#include <type_traits>
#include <utility>

#include "base/context.hpp"

extern "C" void weft_backtrace_from(_Unwind_Trace_Fn callback, void* arg, const void* registers);

namespace weft::base {
namespace {

#if defined(__x86_64__)
constexpr int kFramePointerRegister = 6;
#else
constexpr int kFramePointerRegister = 29;
#endif

bool is_throwing(std::uintptr_t function) {
  const auto is = [function](auto* known) { return function == reinterpret_cast<std::uintptr_t>(known); };
  return is(_Unwind_RaiseException) || is(_Unwind_Resume) || is(_Unwind_Resume_or_Rethrow) || is(_Unwind_ForcedUnwind);
}

// Collects PCs or FrameStates.
template <class Entry>
struct Walk {
  std::span<Entry> entries;
  std::size_t count = 0;
  bool started = false;
  bool has_met_signal = false;

  static _Unwind_Reason_Code step(_Unwind_Context* frame, void* arg) {
    auto& walk = *static_cast<Walk*>(arg);
    if (!walk.started) {  // The first frame is the one that called the unwinder.
      walk.started = true;
      return _URC_NO_REASON;
    }
    int interrupted = 0;
    const std::uintptr_t address = _Unwind_GetIPInfo(frame, &interrupted);
    if (interrupted != 0 && walk.count > 0) --walk.count;  // Drops the trampoline that returns from the handler.
    if (address == 0 || walk.count == walk.entries.size()) return _URC_END_OF_STACK;

    const std::uintptr_t pc = interrupted != 0 ? address : address - 1;
    if constexpr (std::is_same_v<Entry, FrameState>) {
      walk.entries[walk.count++] = {pc, _Unwind_GetCFA(frame), _Unwind_GetGR(frame, kFramePointerRegister),
                                    interrupted != 0};
    } else {
      walk.entries[walk.count++] = pc;
    }
    walk.has_met_signal |= interrupted != 0;
    return walk.has_met_signal && is_throwing(_Unwind_GetRegionStart(frame)) ? _URC_END_OF_STACK : _URC_NO_REASON;
  }
};

struct SampleWalk {
  Walk<std::uintptr_t> walk;
  SampleOptions options;

  static _Unwind_Reason_Code step(_Unwind_Context* frame, void* arg) {
    auto& [walk, options] = *static_cast<SampleWalk*>(arg);
    int interrupted = 0;
    _Unwind_GetIPInfo(frame, &interrupted);
    if (interrupted != 0 && !walk.has_met_signal && options.from_signal) walk.count = 0;
    if (options.stop_at != 0 && _Unwind_GetRegionStart(frame) == options.stop_at) return _URC_END_OF_STACK;
    return Walk<std::uintptr_t>::step(frame, &walk);
  }
};

template <class Entry>
std::size_t walk_suspended(const void* context, std::span<Entry> entries) {
  Walk<Entry> walk{entries};
  if (const void* registers = saved_registers(context)) weft_backtrace_from(Walk<Entry>::step, &walk, registers);
  return walk.count;
}

}  // namespace

[[gnu::noinline]] std::size_t unwind_here(std::span<std::uintptr_t> pcs) {
  Walk<std::uintptr_t> walk{pcs};
  _Unwind_Backtrace(Walk<std::uintptr_t>::step, &walk);
  return walk.count;
}

[[gnu::noinline]] std::size_t unwind_for_sample(std::span<std::uintptr_t> pcs, SampleOptions options) {
  SampleWalk sample{{pcs}, options};
  _Unwind_Backtrace(SampleWalk::step, &sample);
  return sample.walk.count;
}

std::size_t unwind_suspended(const void* context, std::span<std::uintptr_t> pcs) {
  return walk_suspended(context, pcs);
}

std::size_t unwind_suspended(const void* context, std::span<FrameState> frames) {
  return walk_suspended(context, frames);
}

void each_suspended_frame(const void* context, FunctionRef<bool(_Unwind_Context*)> visit) {
  bool started = false;  // The first frame is the one that called the unwinder.
  auto step = [&](_Unwind_Context* frame) { return !std::exchange(started, true) || visit(frame); };
  const _Unwind_Trace_Fn callback = [](_Unwind_Context* frame, void* arg) {
    return (*static_cast<decltype(step)*>(arg))(frame) ? _URC_NO_REASON : _URC_END_OF_STACK;
  };
  if (const void* registers = saved_registers(context)) weft_backtrace_from(callback, &step, registers);
}

}  // namespace weft::base
