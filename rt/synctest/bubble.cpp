#include "rt/synctest/bubble.hpp"

#include <algorithm>
#include <mutex>
#include <weft/base/panic.hpp>

#include "rt/chan/channel.hpp"
#include "rt/sync/blockers.hpp"

namespace weft::rt {
namespace {

// How often the driver looks at a lock that is held outside the bubble.
constexpr base::Nanos kLockPoll = 100 * base::kMicrosecond;

ClockId next_clock() {
  static constinit std::atomic<std::uint64_t> bubbles{0};
  return static_cast<ClockId>(bubbles++ % UINT16_MAX + 1);
}

bool is_lock(WaitReason reason) {
  return reason == WaitReason::kMutex || reason == WaitReason::kRWMutexRead || reason == WaitReason::kRWMutexWrite ||
         reason == WaitReason::kOnce;
}

bool is_on_channels(WaitReason reason) {
  return reason == WaitReason::kChanReceive || reason == WaitReason::kChanSend || reason == WaitReason::kSelect;
}

}  // namespace

Bubble::Bubble() : clock_(next_clock()) {}

void Bubble::add_goroutine(const Goroutine& goroutine) {
  const base::race::Unwatched unwatched;
  const std::lock_guard lock(lock_);
  members_.insert(goroutine.id);
  ++alive_;
  ++active_;
}

void Bubble::remove_goroutine() {
  const std::lock_guard lock(lock_);
  --alive_;
  deactivate();
}

bool Bubble::is_durable(const Wait& wait) const {
  const WaitReason reason = wait.reason();
  if (wait.deadline() < kBubbleEpoch) return false;  // It is by the real clock.
  if (reason == WaitReason::kCoroutine) {
    const auto* other_side = static_cast<const Goroutine*>(wait.waiters()[0].value);
    return other_side == nullptr || bubble_of(*other_side) == this;
  }
  if (!is_on_channels(reason))
    return can_leak(reason) || reason == WaitReason::kSleep || reason == WaitReason::kSynctestWait;
  return std::all_of(wait.waiters().begin(), wait.waiters().end(),
                     [&](const Waiter& waiter) { return static_cast<const Channel*>(waiter.object)->clock == clock_; });
}

void Bubble::block(const Wait& wait) {
  const std::lock_guard lock(lock_);
  if (is_lock(wait.reason())) lock_waits_.emplace(wait.waiters()[0].object, wait.waiters().data());
  deactivate();
}

void Bubble::unblock(const Wait& wait) {
  const std::lock_guard lock(lock_);
  if (is_lock(wait.reason())) lock_waits_.erase({wait.waiters()[0].object, wait.waiters().data()});
  ++active_;
}

void Bubble::deactivate() {
  base::race::release(this);
  if (--active_ != 0 || driver_ == nullptr) return;
  driver_->claim(nullptr);
  std::exchange(driver_, nullptr)->wake();
}

void Bubble::await_rest() {
  Wait wait(WaitReason::kSynctestWait, std::span<Waiter>());
  Wait* none = nullptr;
  if (!observer_.compare_exchange_strong(none, &wait))
    throw Panic("weft::synctest::wait: another goroutine of the bubble is calling it already");
  wait.commit();
  wait.park();
  base::race::acquire(this);
}

void Bubble::finish(std::exception_ptr failure) {
  failure_ = std::move(failure);
  has_finished_ = true;
}

// One waiter speaks for all on its lock.
bool Bubble::awaits_outsider() const {
  for (auto next = lock_waits_.begin(); next != lock_waits_.end();) {
    const Waiter& waiter = *next->second;
    bool is_known = false;
    bool is_outside = false;
    for_each_blocker(waiter, [&](Blocker blocker) {
      is_known = true;
      is_outside |= !members_.contains(blocker.goroutine);
    });
    // Nobody inside is moving, so a lock that no goroutine holds is a plain thread's, or an outsider is passing it on.
    if (is_outside || !is_known) return true;
    next = lock_waits_.lower_bound({static_cast<const std::byte*>(waiter.object) + 1, nullptr});
  }
  return false;
}

// Returns how many goroutines are left.
std::size_t Bubble::await_stillness() {
  for (;;) {
    base::Critical::enter();
    std::unique_lock lock(lock_);
    const bool is_moving = active_ != 0;
    const bool is_still = !is_moving && !awaits_outsider();
    const std::size_t alive = alive_;
    Wait wait(WaitReason::kSynctestRun, std::span<Waiter>(), is_moving ? base::kNever : base::now() + kLockPoll);
    if (is_moving) driver_ = &wait;
    if (!is_still) wait.commit();
    lock.unlock();
    base::Critical::leave();
    if (is_still) return alive;
    wait.park();
  }
}

Bubble::Ending Bubble::drive() {
  for (;;) {
    const std::size_t alive = await_stillness();
    const base::Critical critical;
    // This may be the time of a timer that has been cancelled. Then the clock stops there with nobody to see it.
    const base::Nanos next = timers_.earliest();
    if (next <= now_) {
      timers_.run(now_);
    } else if (Wait* observer = observer_.exchange(nullptr)) {
      observer->claim(nullptr);
      observer->wake();
    } else if (next != base::kNever && !has_finished_) {
      now_ = next;
      timers_.run(now_);
    } else {
      is_over_ = true;
      base::race::acquire(this);
      while (timers_.earliest() != base::kNever) timers_.run(base::kNever - 1);  // They only let go of their roots.
      if (alive == 0) return Ending::kAllExited;
      return has_finished_ ? Ending::kLeftBehind : Ending::kDeadlock;
    }
  }
}

}  // namespace weft::rt
