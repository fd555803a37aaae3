#include "rt/poll/poller.hpp"

#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <cstring>

#include "base/fatal.hpp"

namespace weft::rt::poller {
namespace {

using base::Nanos;

constinit int interrupts = -1;
constinit std::atomic<bool> is_interrupted{false};  // saves a write while one is pending
constinit std::atomic<Nanos> last_poll{0};

}  // namespace

void init() {
  interrupts = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  if (interrupts < 0) base::fatal("cannot make the poller's descriptor: {}", strerrordesc_np(errno));
}

void poll(Nanos until, GoroutineList& /*woken*/) {
  if (until == kAtOnce) return;
  const Nanos left = std::max<Nanos>(0, until - base::now());
  const timespec timeout{left / base::kSecond, left % base::kSecond};
  pollfd descriptor{interrupts, POLLIN, 0};
  if (ppoll(&descriptor, 1, until == base::kNever ? nullptr : &timeout, nullptr) <= 0) return;
  eventfd_t count = 0;
  eventfd_read(interrupts, &count);
  is_interrupted = false;
}

void interrupt() {
  const base::KeepErrno keep;
  if (!is_interrupted && !is_interrupted.exchange(true)) eventfd_write(interrupts, 1);
}

bool has_waiters() { return false; }

bool claim_turn(Nanos now, Nanos period) {
  Nanos last = last_poll.load(std::memory_order_relaxed);
  return now - last >= period && last_poll.compare_exchange_strong(last, now, std::memory_order_relaxed);
}

}  // namespace weft::rt::poller
