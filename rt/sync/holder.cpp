#include <atomic>
#include <cstddef>
#include <weft/rt/sync/holder.hpp>

#include "rt/goroutine/goroutine.hpp"

namespace weft::detail {
namespace {

static_assert(offsetof(rt::Goroutine, id) == kGoroutineIdOffset, "update include/weft/rt/sync/holder.hpp");

constinit std::atomic<Holder> next_thread{1};
constinit thread_local Holder this_thread = 0;

}  // namespace

// Never inlined, so that no caller keeps the thread-local's address.
[[gnu::noinline]] Holder holder_off_goroutine() noexcept {
  if (const rt::Goroutine* goroutine = rt::calling_goroutine()) return 2 * goroutine->id;
  if (this_thread == 0) this_thread = next_thread.fetch_add(2, std::memory_order_relaxed);
  return this_thread;
}

}  // namespace weft::detail
