#include "rt/sync/wait.hpp"

#include <algorithm>

#include "rt/process/deadlock.hpp"
#include "rt/synctest/bubble.hpp"

namespace weft::rt {
namespace {

// An answer often comes sooner than a plain thread could sleep and be woken.
constexpr base::Nanos kThreadSpin = 5 * base::kMicrosecond;
// Only a longer one is worth suspecting of deadlock.
constexpr base::Nanos kShortWait = 20 * base::kMillisecond;

}  // namespace

void Wait::park_otherwise() {
  if (goroutine_ == nullptr) {
    base::Critical::leave();
    base::refuse_if_forked();
    if (note_.sleep(std::min(when, base::now() + kShortWait), kThreadSpin)) return;
    if (!has_deadline()) return sleep_until_woken(*this, note_);
    if (!note_.sleep(when) && !claim(nullptr, kTimedOut)) note_.sleep();
    return;
  }
  if (!is_durable_) {
    fire = [](Timer& timer) {
      auto& wait = static_cast<Wait&>(timer);
      if (wait.claim(nullptr, kTimedOut)) ready_in_turn(*wait.goroutine_);
    };
    arm();
  }
  suspend(*goroutine_);
  if (result_.load(std::memory_order_relaxed) != kTimedOut) cancel();
  base::Critical::leave();
}

void Wait::block_in_bubble() {
  Bubble* bubble = bubble_of(*goroutine_);
  if (bubble == nullptr || !bubble->is_durable(*this)) return;
  is_durable_ = true;
  fire = [](Timer& timer) {
    auto& wait = static_cast<Wait&>(timer);
    if (!bubble_of(*wait.goroutine_)->is_over() && wait.claim(nullptr, kTimedOut)) wait.wake();
  };
  if (has_deadline()) bubble->arm(*this);
  bubble->block(*this);
}

void Wait::unblock_in_bubble() { bubble_of(*goroutine_)->unblock(*this); }

[[gnu::noinline]] void sleep_until(base::Nanos deadline, WaitReason reason) {
  Wait wait(reason, std::span<Waiter>(), deadline);
  wait.commit();
  wait.park();
}

}  // namespace weft::rt
