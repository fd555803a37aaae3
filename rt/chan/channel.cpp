#include "rt/chan/channel.hpp"

#include <cstring>
#include <mutex>
#include <new>
#include <optional>
#include <weft/base/panic.hpp>
#include <weft/rt/time.hpp>

#include "base/fatal.hpp"
#include "rt/process/exit.hpp"

namespace weft::rt {
namespace {

// The buffer is left empty and valid, since another dead channel's values may still use this one as they go.
constexpr detail::Finalizer kChannelFinalizer{
    [](void* object, void* /*trailer*/) {
      auto& channel = *static_cast<Channel*>(object);
      std::unique_lock lock(channel.lock);
      const std::size_t count = channel.count;
      channel.count = 0;
      std::byte* const buffer = static_cast<std::byte*>(object) + channel.buffer_offset;
      const std::size_t head = std::exchange(channel.head, 0);
      const std::size_t capacity = std::exchange(channel.capacity, 0);
      lock.unlock();
      for (std::size_t i = 0; i < count; ++i)
        channel.type->destroy(buffer + (head + i) % capacity * channel.type->size);
    },
    true};

// Trying again at once would drag a busy channel from core to core for every value. So a thread that collides twice in
// quick succession lets the others do a batch, for as long as they keep taking turns. Never inlined, so that the
// thread-local is looked up afresh.
[[gnu::noinline]] void stand_back_if_hot(const base::Relaxed<std::uint8_t>& turns) {
  constexpr base::Nanos kQuick = 10 * base::kMicrosecond;
  constexpr base::Nanos kBatch = 20 * base::kMicrosecond;
  [[gnu::tls_model("initial-exec")]] static constinit thread_local base::Nanos last_collision = 0;
  base::Nanos now = base::now();
  if (now - last_collision < kQuick) {
    const base::Nanos start = now;
    // Each look takes the line from them, so looks get rarer.
    for (int seen = -1; now < start + kBatch && !gc::pause_wanted() && turns != seen;) {
      seen = turns;
      now = base::spin_until(std::min(start + kBatch, now + 2 * (now - start) + base::kMicrosecond));
    }
  }
  last_collision = now;
}

}  // namespace

void ChannelLock::contend() {
  // Relaxed: only the caller itself could have stored this.
  if (holder_.load(std::memory_order_relaxed) == caller()) {
    base::fatal("deadlock: a channel is moving or destroying a value, whose code uses that same channel");
  }
  stand_back_if_hot(turns_);
  base::Backoff backoff(3);
  std::optional<Reprieve> reprieve;
  do {
    if (backoff.spin()) continue;
    // The holder may be waiting for this P, or its thread for this CPU.
    if (current_goroutine() != nullptr) yield();
    // Or it may have been stopped for exit, and this is a static destructor.
    if (has_halted_for_exit()) reprieve.emplace();
    backoff.wait();
  } while (holder_.load(std::memory_order_relaxed) != nullptr || !try_lock());
}

[[gnu::always_inline]] inline void Channel::put_value(void* to, void* from, detail::PutFunction put,
                                                      bool is_landing) const {
  base::shake();
  if (put != nullptr) return put(to, from, is_landing);
  switch (type->size) {  // A copy of a known size is a single move.
    case 4: std::memcpy(to, from, 4); break;
    case 8: std::memcpy(to, from, 8); break;
    default: std::memcpy(to, from, type->size);
  }
}

// For ThreadSanitizer. Each party to a value meets the others at its slot, or where one of them waits. A value that
// passes the buffer by still uses up a slot's turn, so that a receive is ordered before the send `capacity` later.
[[gnu::cold, gnu::noinline]] void Channel::transfer_in_order(void* to, void* from, detail::PutFunction put,
                                                             bool is_landing, const Wait* peer) {
  const void* const place = capacity == 0 ? nullptr : is_landing ? slot(0) : to;
  if (capacity != 0 && is_landing && peer != nullptr) head = (head + 1) % capacity;
  const base::race::Meeting at_slot(place);
  const base::race::Meeting with_peer(peer != nullptr ? peer->race_key() : nullptr);
  put_value(to, from, put, is_landing);
}

// `peer` is the party that is waiting, if any.
[[gnu::always_inline]] inline void Channel::transfer(void* to, void* from, detail::PutFunction put, bool is_landing,
                                                     const Wait* peer) {
  base::race::is_on() ? transfer_in_order(to, from, put, is_landing, peer) : put_value(to, from, put, is_landing);
}

[[gnu::always_inline]] inline Exchange Channel::try_send(void* value, detail::PutFunction put, Wakeups& wakeups) {
  if (closed.load(std::memory_order_relaxed)) [[unlikely]]
    return kClosed;
  if (Waiter* receiver = receivers.claim(kTryAgain)) {
    wakeups.add(*receiver);
    transfer(receiver->value, value, put, true, receiver->wait);
    receiver->wait->set_result(kExchanged);
    return kExchanged;
  }
  if (count == capacity) return kWouldBlock;
  transfer(slot(count), value, put, false);
  count += 1;
  return kExchanged;
}

[[gnu::always_inline]] inline bool Channel::take_from_sender(void* to, bool is_landing, Wakeups& wakeups) {
  while (Waiter* sender = senders.claim(kExchanged)) {
    try {
      transfer(to, sender->value, sender->put, is_landing, sender->wait);
      wakeups.add(*sender);
      return true;
    } catch (...) {
      static_cast<ChannelWait*>(sender->wait)->failure = std::current_exception();
      sender->wait->set_result(kThrew);
      base::race::release(sender->wait->race_key());
    }
    sender->wait->wake();  // At once, since the caller may go on to block.
  }
  return false;
}

Exchange Channel::ring_alarm(void* to, base::Nanos now) {
  const base::Nanos when = alarm_when;
  base::race::acquire(&closed);
  if (alarm_period == Alarm::kCloses) {
    // Any other receivers have the same deadline, and will find it closed.
    closed.store(true, std::memory_order_release);
    return kClosed;
  }
  new (to) Time(Duration(when));
  // Ticks that a slow receiver has missed are dropped.
  alarm_when =
      alarm_period == 0 ? base::kNever : deadline_after(now, Duration(alarm_period - (now - when) % alarm_period));
  return kExchanged;
}

[[gnu::always_inline]] inline Exchange Channel::try_receive(void* to, LazyNow& now, Wakeups& wakeups) {
  if (count != 0) {
    void* oldest = slot(0);
    transfer(to, oldest, type->move, true);
    if (type->destroy != nullptr) {
      type->destroy(oldest);
      base::race::release(oldest);
    }
    head = head + 1 == capacity ? 0 : head + 1;
    // If a sender is waiting then the buffer was full, and the slot just emptied is now its last.
    if (!take_from_sender(oldest, false, wakeups)) count -= 1;
    return kExchanged;
  }
  if (take_from_sender(to, true, wakeups)) return kExchanged;
  if (closed.load(std::memory_order_relaxed)) {
    base::race::acquire(&closed);
    return kClosed;
  }
  if (alarm_when != base::kNever && alarm_when <= now.on(clock)) [[unlikely]]
    return ring_alarm(to, now.on(clock));
  return kWouldBlock;
}

Exchange try_op(const detail::ChannelOp& op, LazyNow& now, Wakeups& wakeups) {
  return op.is_send ? op.channel->try_send(op.value, op.put, wakeups) : op.channel->try_receive(op.value, now, wakeups);
}

void Channel::close(Wakeups& wakeups) {
  base::race::release(&closed);
  closed.store(true, std::memory_order_release);
  base::shake();
  for (WaiterQueue* queue : {&receivers, &senders}) {
    while (Waiter* waiter = queue->claim(kClosed)) {
      base::race::release(waiter->wait->race_key());
      wakeups.add(*waiter);
    }
  }
}

bool Channel::try_close() {
  Wakeups wakeups;
  const std::lock_guard guard(lock);
  const bool was_open = !closed.load(std::memory_order_relaxed);
  close(wakeups);
  return was_open;
}

bool Channel::set_alarm(Alarm alarm) {
  Wakeups wakeups;
  const std::lock_guard guard(lock);
  const bool was_set = alarm_when != base::kNever;
  base::race::release(&closed);
  alarm_when = alarm.when;
  alarm_period = alarm.period;
  while (Waiter* receiver = receivers.claim(kTryAgain)) wakeups.add(*receiver);
  return was_set;
}

void check_sent(Exchange result, const std::exception_ptr& failure) {
  if (result == kClosed) throw Panic("weft: send on closed channel");
  if (result == kThrew) std::rethrow_exception(failure);
  if (result == kEvicted) throw_eviction();
}

}  // namespace weft::rt

namespace weft::detail {

using namespace rt;

[[gnu::noinline]] void make_channel(Slot& owner, const ElementType& type, std::size_t capacity) {
  if (capacity > kAddressMask / type.size) throw Panic("weft: a channel's capacity is negative or too large");
  const Kind kind = capacity == 0 ? Kind::kData : type.kind;
  const std::size_t alignment = std::max(type.alignment, alignof(Channel));
  const std::size_t offset = (sizeof(Channel) + alignment - 1) & -alignment;
  const std::size_t trailer_bytes = kind == Kind::kFinalized ? sizeof(void*) : 0;
  const std::size_t bytes = (offset + capacity * type.size + trailer_bytes + alignment - 1) & -alignment;
  auto* channel = static_cast<Channel*>(allocate(owner, kind, bytes, "weft::Chan"));
  channel->buffer_offset = static_cast<std::uint32_t>(offset);
  channel->capacity = capacity;
  channel->init(type, __builtin_return_address(0));
  if (kind == Kind::kFinalized) trailer(channel, bytes) = &kChannelFinalizer;
}

[[gnu::noinline]] void channel_send(Channel* channel, void* value) {
  check_preemption();
  if (channel == nullptr) [[unlikely]]
    return sleep_until(base::kNever, WaitReason::kNilChanSend);
  Wakeups wakeups;
  std::unique_lock lock(channel->lock);
  if (const Exchange result = channel->try_send(value, channel->type->move, wakeups); result != kWouldBlock) {
    lock.unlock();
    if (result != kExchanged) [[unlikely]]
      check_sent(result);
    return;
  }
  Waiter waiter{.object = channel, .waker_rights = kMaySend | kMayReceive, .value = value, .put = channel->type->move};
  ChannelWait wait(WaitReason::kChanSend, std::span(&waiter, 1));
  channel->senders.push(waiter);
  wait.commit();
  lock.unlock();
  if (const auto result = Exchange{wait.park()}; result != kExchanged) [[unlikely]]
    check_sent(result, wait.failure);
}

[[gnu::noinline]] bool channel_receive(Channel* channel, void* to) {
  check_preemption();
  while (channel == nullptr) [[unlikely]] sleep_until(base::kNever, WaitReason::kNilChanReceive);
  for (;;) {
    Wakeups wakeups;
    LazyNow now;
    std::unique_lock lock(channel->lock);
    Exchange result = channel->try_receive(to, now, wakeups);
    if (result != kWouldBlock) return result == kExchanged;
    Waiter waiter{.object = channel, .waker_rights = kMaySend, .value = to};
    Wait wait(WaitReason::kChanReceive, std::span(&waiter, 1), channel->alarm_when);
    channel->receivers.push(waiter);
    wait.commit();
    lock.unlock();
    result = Exchange{wait.park()};
    if (result == kExchanged || result == kClosed) [[likely]]
      return result == kExchanged;
    if (result == kEvicted) throw_eviction();
    lock.lock();
    channel->receivers.remove(waiter);
  }
}

void channel_close(Channel* channel) {
  if (channel == nullptr) throw Panic("weft: close of nil channel");
  if (!channel->try_close()) throw Panic("weft: close of closed channel");
}

std::size_t channel_size(const Channel* channel) noexcept { return channel != nullptr ? +channel->count : 0; }

std::size_t channel_capacity(const Channel* channel) noexcept { return channel != nullptr ? channel->capacity : 0; }

}  // namespace weft::detail
