#include "rt/sync/evict.hpp"

#include <mutex>

#include "rt/chan/channel.hpp"
#include "rt/sync/lot.hpp"

namespace weft::rt {

bool try_evict(Wait& wait) {
  if (wait.waiters().empty()) return !wait.is_claimed() && wait.claim(nullptr, Wait::kEvicted);
  auto& first = const_cast<Waiter&>(wait.waiters().front());
  if (first.waker_rights == 0) {
    Lot lot(first.object, wait.reason());
    return !wait.is_claimed() && lot.evict(first);
  }
  // One lock will do: a select with more cases is claimed atomically, and leaves its other queues by itself.
  auto& channel = *static_cast<Channel*>(const_cast<void*>(first.object));
  const std::unique_lock lock(channel.lock, std::try_to_lock);
  if (!lock || wait.is_claimed() || !wait.claim(nullptr, Wait::kEvicted)) return false;
  (first.waker_rights == detail::kMaySend ? channel.receivers : channel.senders).remove(first);
  return true;
}

void throw_eviction() { throw Eviction(); }  // NOLINT(*-exception-baseclass): no ordinary handler may match it

}  // namespace weft::rt
