#include "capi/contexts.hpp"

#include <weft/base/panic.hpp>

#include "capi/channels.hpp"
#include "capi/errors.hpp"
#include "capi/guest.hpp"
#include "capi/holding.hpp"

using namespace weft;
using namespace weft::capi;
using detail::ChanAccess;

struct weft_context {
  using InertType = weft_context;

  Context context;
  Cancel cancel;
};

namespace {

// Only a key's address is ever used.
const ContextKey<Ptr<void>>& key_at(const void* key) {
  return *static_cast<const ContextKey<Ptr<void>>*>(required(key, "weft: the context's key"));
}

}  // namespace

Context capi::context_of(const weft_context* context) { return context != nullptr ? context->context : Context(); }

[[gnu::noinline]] weft_context* weft_context_new(const weft_context* parent, int64_t timeout) {
  const void* const caller = __builtin_return_address(0);
  return guarded([&] {
    const auto [context, cancel] =
        timeout == WEFT_FOREVER ? with_cancel(context_of(parent)) : with_timeout(context_of(parent), Duration(timeout));
    ChanAccess::channel(context.done())->made_at = reinterpret_cast<std::uintptr_t>(place_of_call(caller));
    return hand_out(make<weft_context>(weft_context{context, cancel}));
  });
}

weft_status weft_context_cancel(weft_context* context) {
  return guarded([&] {
    if (context == nullptr || !detail::ContextAccess::canceller(context->cancel)) {
      throw Panic("weft_context_cancel: only a context from weft_context_new() can be cancelled");
    }
    context->cancel();
  });
}

weft_chan* weft_context_done(const weft_context* context) {
  return guarded([&] {
    const Receiver<Unit> done = context_of(context).done();
    return receiving_end(ChanAccess::channel(done), 0);
  });
}

weft_status weft_context_status(const weft_context* context) {
  return guarded([&] {
    const std::error_code error = context_of(context).err();
    if (!error) return WEFT_OK;
    return error == ContextError::kCanceled ? WEFT_CANCELED : WEFT_TIMEOUT;
  });
}

weft_context* weft_context_with_value(const weft_context* parent, const void* key, void* value) {
  return guarded([&] {
    const Context context = with_value(context_of(parent), key_at(key), detail::PtrAccess::adopt(value));
    return hand_out(make<weft_context>(weft_context{context, {}}));
  });
}

void* weft_context_value(const weft_context* context, const void* key) {
  return guarded([&] {
    const Ptr<const Ptr<void>> value = context_of(context).value(key_at(key));
    return value ? hand_out(*value) : nullptr;
  });
}
