#include <weft/rt/time.hpp>

#include "rt/chan/channel.hpp"
#include "rt/sync/wait.hpp"

namespace weft {

Time now() { return Time(Duration(base::now())); }

void detail::sleep_for(Duration duration) {
  if (duration > Duration::zero()) rt::sleep_until(rt::deadline_after(base::now(), duration), rt::WaitReason::kSleep);
}

Receiver<Time> after(Duration duration) {
  Chan<Time> channel;
  detail::ChanAccess::channel(channel)->set_alarm({.when = rt::deadline_after(base::now(), duration)});
  return channel;
}

}  // namespace weft
