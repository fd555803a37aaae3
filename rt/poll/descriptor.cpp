#include "rt/poll/descriptor.hpp"

#include <unistd.h>

#include <cerrno>
#include <mutex>
#include <weft/rt/go.hpp>

#include "base/cpu/raw_call.hpp"
#include "base/fork.hpp"
#include "base/tools/race.hpp"
#include "rt/poll/poller.hpp"
#include "rt/poll/seat.hpp"
#include "rt/start.hpp"

namespace weft::rt {
namespace {

// ThreadSanitizer saw the descriptor made, and must see it go, or it would take the number's next user for a racer.
long close_descriptor(int number) {
  if (!base::race::is_on()) return base::raw_call(SYS_close, number);
  const base::KeepErrno keep;
  const base::race::Unwatched unwatched;
  return ::close(number) == 0 ? 0 : -errno;
}

}  // namespace

void Descriptor::Side::wake_all(Wakeups& wakeups) {
  for (WaiterQueue* queue : {&holder, &line}) {
    while (Waiter* waiter = queue->claim(kLookAgain)) wakeups.add(*waiter);
  }
}

void Descriptor::mark_closed(Wakeups& wakeups) {
  is_closed_ = true;
  seat_->owner = nullptr;
  for (Side& side : sides_) side.wake_all(wakeups);
}

int Descriptor::open(int number, Options options) {
  ensure_started();
  if (!make_seat(number)) return ENOMEM;
  number_ = number;
  is_fresh_ = options.is_fresh;
  trusts_drains_ = options.trusts_drains;
  seat_ = &seat_of(number);
  {
    Wakeups wakeups;
    const std::lock_guard lock(*seat_);
    if (seat_->owner != nullptr) {
      if (!is_fresh_) return EEXIST;
      // Its number was closed behind its back. It keeps its own hold for good, so it will never close ours.
      seat_->owner->mark_closed(wakeups);
    }
    seat_->owner = this;
    is_closed_ = false;
  }
  const int error = options.may_poll ? poller::add(number) : EPERM;
  if (error != 0 && error != EPERM) {
    Wakeups wakeups;
    const std::lock_guard lock(*seat_);
    mark_closed(wakeups);
    return error;
  }
  is_polled_ = error == 0;
  may_block_ = options.may_block || !is_polled_;
  holds_ = 1;
  return 0;
}

int Descriptor::close() {
  if (seat_ == nullptr) return 0;
  if (base::is_forked_child) {  // The poller and the waiters are its parent's.
    const bool was_open = !is_closed_;
    is_closed_ = true;
    return was_open ? static_cast<int>(-close_descriptor(number_)) : 0;
  }
  {
    Wakeups wakeups;
    const std::lock_guard lock(*seat_);
    if (is_closed_) return 0;
    mark_closed(wakeups);
  }
  for (Side& side : sides_) {
    const base::Critical critical;
    const std::lock_guard lock(side.calling);
  }
  return drop_hold();
}

int Descriptor::drop_hold() {
  if (--holds_ != 0) return 0;
  // Closing alone would leave it registered while a duplicate exists, as in a child process.
  if (is_polled_) poller::remove(number_);
  const auto close_number = [this] { return close_descriptor(number_); };
  const long result = is_fresh_ ? close_number() : blocking(close_number);
  return result == -EINTR ? 0 : static_cast<int>(-result);  // Linux has closed it all the same.
}

void Descriptor::set_deadline(Direction direction, base::Nanos deadline) {
  Side& side = sides_[direction];
  Wakeups wakeups;
  const std::lock_guard lock(*seat_);
  // Those who wait for an earlier time than the new one will find that out when it comes.
  if (deadline < side.deadline) side.wake_all(wakeups);
  side.deadline = deadline;
}

Descriptor::Hold::Hold(Descriptor& descriptor) {
  const std::lock_guard lock(*descriptor.seat_);
  if (descriptor.is_closed_) return;
  ++descriptor.holds_;
  held_ = &descriptor;
}

Descriptor::Hold::~Hold() {
  if (held_ != nullptr) held_->drop_hold();
}

void Descriptor::notify(int number, Events events, GoroutineList& woken) {
  std::array<Waiter*, 2> waiters{};
  {
    Seat& seat = seat_of(number);
    const std::lock_guard lock(seat);
    if (seat.owner == nullptr) return;
    if (events.unusual) seat.owner->distrust_drains();
    for (const Direction direction : {kRead, kWrite}) {
      if (!(direction == kRead ? events.readable : events.writable)) continue;
      Side& side = seat.owner->sides_[direction];
      // Release: a holder that clears this must see the distrust, since it will not hear of that event again.
      side.is_ready.store(true, std::memory_order_release);
      waiters[direction] = side.holder.claim(kGranted);
    }
  }
  for (Waiter* waiter : waiters) {
    if (Goroutine* goroutine = waiter != nullptr ? waiter->wait->release() : nullptr) {
      make_runnable(*goroutine, current_processor());
      woken.push(*goroutine);
    }
  }
}

}  // namespace weft::rt
