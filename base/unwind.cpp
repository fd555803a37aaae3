#include "base/unwind.hpp"

#include <unwind.h>

#include <type_traits>

#include "base/context.hpp"

extern "C" void weft_backtrace_from(_Unwind_Trace_Fn callback, void* arg, const void* registers);

namespace weft::base {
namespace {

#if defined(__x86_64__)
constexpr int kFramePointerRegister = 6;
#else
constexpr int kFramePointerRegister = 29;
#endif

// Collects PCs or FrameStates.
template <class Entry>
struct Walk {
  std::span<Entry> entries;
  std::size_t count = 0;
  bool started = false;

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
    return _URC_NO_REASON;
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

std::size_t unwind_suspended(const void* context, std::span<std::uintptr_t> pcs) {
  return walk_suspended(context, pcs);
}

std::size_t unwind_suspended(const void* context, std::span<FrameState> frames) {
  return walk_suspended(context, frames);
}

}  // namespace weft::base
