#include "leakcheck/reclaim/unwindable.hpp"

#include <cxxabi.h>

#include <atomic>
#include <cstdlib>
#include <exception>
#include <utility>

#include "base/unwind.hpp"
#include "rt/sync/evict.hpp"

// NOLINTNEXTLINE(*-reserved-identifier,*-identifier-naming,cert-dcl*): the C++ ABI's name
extern "C" _Unwind_Reason_Code __gxx_personality_v0(int version, _Unwind_Action actions, std::uint64_t exception_class,
                                                    _Unwind_Exception* exception, _Unwind_Context* frame);

namespace weft::leakcheck {
namespace {

constinit std::atomic<std::terminate_handler> next_handler{nullptr};

[[noreturn]] void on_terminate() {
  if (const rt::Goroutine* self = rt::current_goroutine(); self != nullptr && self->is_evicted)
    rt::sleep_until(base::kNever, rt::WaitReason::kHalfUnwound);
  // The next handler may well chain to the one that it replaced, which is this.
  static constinit thread_local bool is_chaining = false;
  const std::terminate_handler next = next_handler;
  if (next != nullptr && !std::exchange(is_chaining, true)) next();
  std::abort();
}

}  // namespace

void UnwindProbe::with(FunctionRef<void(const UnwindProbe&)> use) {
  try {
    rt::throw_eviction();
  } catch (rt::Eviction& eviction) {
    // The ABI puts the unwinder's header just before the object.
    use({reinterpret_cast<_Unwind_Exception*>(&eviction) - 1, static_cast<detail::Unwinding*>(&eviction)});
  }
}

bool UnwindProbe::reaches_bottom(const rt::Goroutine& goroutine, const void* context) const {
  bool is_awaited = false;
  base::each_suspended_frame(context, [&](_Unwind_Context* frame) {
    // The frame that holds the Wait throws from another place, and those below it will have returned.
    if (_Unwind_GetCFA(frame) <= reinterpret_cast<std::uintptr_t>(goroutine.wait)) return true;
    const _Unwind_Reason_Code answer =
        __gxx_personality_v0(1, _UA_SEARCH_PHASE, exception_->exception_class, exception_, frame);
    if (answer == _URC_CONTINUE_UNWIND) return true;
    is_awaited = answer == _URC_HANDLER_FOUND && abi::__cxa_get_exception_ptr(exception_) == as_unwinding_;
    return is_awaited;
  });
  return is_awaited;
}

void contain_failed_unwinding() {
  if (std::get_terminate() != on_terminate) next_handler = std::set_terminate(on_terminate);
}

}  // namespace weft::leakcheck
