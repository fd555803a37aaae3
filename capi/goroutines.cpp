// The runtime, goroutines and time.
#include <fmt/format.h>

#include <weft/rt/scheduler.hpp>
#include <weft/rt/time.hpp>

#include "capi/errors.hpp"
#include "capi/guest.hpp"
#include "rt/goroutine/spawn.hpp"
#include "rt/process/stop.hpp"
#include "rt/sched/switch.hpp"
#include "rt/start.hpp"

using namespace weft;
using namespace weft::capi;

namespace weft::capi {
namespace {

struct Call {
  void operator()() const { function(argument); }

  weft_function function;
  void* argument;
};

weft_status spawn(Call call, StackSize stack, const void* return_address) {
  return guarded([&] {
    required(call.function, "weft_go: the function");
    rt::check_preemption();
    void* closure = rt::create_goroutine(sizeof call, stack, place_of_call(return_address)).closure.data();
    new (closure) Call(call);
    detail::finish_spawn(closure, &detail::enter_closure<Call>);
  });
}

class Scope {
 public:
  Scope() = default;
  ~Scope() {
    const base::KeepErrno keep;
    weft_scope_close(mark_);
  }
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;

 private:
  std::size_t mark_ = weft_scope_open();
};

}  // namespace
}  // namespace weft::capi

weft_status weft_start() { return guarded(rt::ensure_started); }

weft_status weft_stop(int64_t patience) {
  return guarded([&] {
    const std::string obstacle = rt::try_stop(patience);
    return obstacle.empty() ? WEFT_OK : record_failure(WEFT_BUSY, fmt::format("weft_stop: {}", obstacle).c_str());
  });
}

weft_status weft_set_max_procs(int procs) {
  return guarded([&] { set_max_procs(procs); });
}

weft_status weft_set_stack_size(size_t bytes) {
  return guarded([&] { set_stack_size(bytes); });
}

[[gnu::noinline]] weft_status weft_go(weft_function function, void* argument) {
  return spawn({function, argument}, detail::kDefaultStack, __builtin_return_address(0));
}

[[gnu::noinline]] weft_status weft_go_with_stack(weft_function function, void* argument, size_t stack_bytes) {
  return spawn({function, argument}, {stack_bytes}, __builtin_return_address(0));
}

weft_status weft_run(weft_function function, void* argument) {
  return guarded([&] { run(Call{required(function, "weft_run: the function"), argument}); });
}

weft_status weft_blocking(weft_function function, void* argument) {
  return guarded([&] {
    required(function, "weft_blocking: the function");
    blocking([&] {
      const Scope scope;
      function(argument);
    });
  });
}

void weft_yield() { yield(); }

void weft_poll() { rt::check_preemption(); }

weft_status weft_sleep(int64_t duration) {
  return guarded([&] { weft::sleep(Duration(duration)); });
}

int64_t weft_now() { return Duration(now().time_since_epoch()).count(); }

uint64_t weft_goroutine_id() { return goroutine_id(); }

size_t weft_num_goroutine() { return num_goroutine(); }

int* weft_errno_location() { return detail::errno_location(); }
