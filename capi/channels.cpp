// The leak detector trusts only a handle that is tagged with its own address, and C copies pointers freely. So C gets a
// pointer to a managed box with the handle in it, and each operation keeps that box alive until it is over.
#include "capi/channels.hpp"

#include <fmt/format.h>

#include <array>
#include <cstring>
#include <weft/base/panic.hpp>
#include <weft/gc/array.hpp>
#include <weft/rt/select.hpp>
#include <weft/rt/time.hpp>

#include "capi/barrier.hpp"
#include "capi/bell.hpp"
#include "capi/errors.hpp"
#include "capi/guest.hpp"
#include "capi/holding.hpp"

using namespace weft;
using namespace weft::capi;
using detail::ChannelOp;
using detail::kMayReceive;
using detail::kMaySend;

struct weft_chan {
  using InertType = weft_chan;

  detail::Slot handle;
  std::uintptr_t rights = 0;
  std::size_t value_size = 0;
  Ptr<Bell> bell;
};

namespace weft::capi {
namespace {

constexpr std::size_t kWord = sizeof(void*);

// Any word of a value may be a pointer, so each gets the barrier, and a root while it is on a plain thread's stack.
template <std::size_t Count>
struct Words {
  using InertType = Words;

  std::array<Ptr<void>, Count> words;
};

// Room for any value. A channel uses its first few words.
using Value = Words<WEFT_MAX_VALUE_SIZE / kWord>;

constexpr std::size_t words_in(std::size_t bytes) { return (bytes + kWord - 1) / kWord; }

constexpr auto kElementTypes = []<std::size_t... Bytes>(std::index_sequence<Bytes...>) {
  return std::array{&detail::kElementType<Words<std::max<std::size_t>(1, words_in(Bytes))>>...};
}
(std::make_index_sequence<WEFT_MAX_VALUE_SIZE + 1>());

rt::Channel* channel_of(const weft_chan* chan) {
  return chan != nullptr ? reinterpret_cast<rt::Channel*>(chan->handle.word() & detail::kAddressMask) : nullptr;
}

rt::Channel* channel_for(const weft_chan* chan, std::uintptr_t right) {
  if (chan != nullptr && (chan->rights & right) == 0) {
    throw Panic(right == kMaySend ? "weft: this end of the channel can only receive"
                                  : "weft: this end of the channel cannot receive");
  }
  return channel_of(chan);
}

weft_chan* box(rt::Channel* channel, std::uintptr_t rights, std::size_t value_size, const Ptr<Bell>& bell) {
  const Ptr<weft_chan> chan = make<weft_chan>();
  chan->handle.fill(reinterpret_cast<std::uintptr_t>(channel) | detail::handle_tag(&chan->handle, rights));
  chan->rights = rights;
  chan->value_size = value_size;
  chan->bell = bell;
  return hand_out(chan);
}

weft_chan* make_chan(std::size_t value_size, std::size_t capacity, const Ptr<Bell>& bell, const void* return_address) {
  if (value_size > WEFT_MAX_VALUE_SIZE) {
    throw std::invalid_argument(fmt::format("weft_chan_new: a value has at most {} bytes, not {}; send a pointer to it",
                                            WEFT_MAX_VALUE_SIZE, value_size));
  }
  Ptr<rt::Channel> channel;
  detail::make_channel(detail::PtrAccess::slot(channel), *kElementTypes[value_size], capacity);
  channel->made_at = reinterpret_cast<std::uintptr_t>(place_of_call(return_address));
  return box(channel.get(), kMaySend | kMayReceive, value_size, bell);
}

weft_chan* narrow(weft_chan* chan, std::uintptr_t right) {
  return guarded([&] {
    weft_chan* const end =
        chan != nullptr ? box(channel_for(chan, right), right, chan->value_size, chan->bell) : nullptr;
    keep_alive(chan);
    return end;
  });
}

void check_value(const weft_case& send) {
  if (send.chan != nullptr && send.chan->value_size != 0) required(send.value, "weft: the value to send");
}

// Constructs an element from a weft_case.
void put_case(void* to, void* from, bool /*is_landing*/) {
  const auto& send = *static_cast<const weft_case*>(from);
  const std::size_t size = send.chan->value_size;
  for (std::size_t i = 0; i < std::max<std::size_t>(1, words_in(size)); ++i) {
    const auto* bytes = static_cast<const std::byte*>(send.value) + i * kWord;
    std::uintptr_t word = 0;
    if ((i + 1) * kWord <= size) {
      std::memcpy(&word, bytes, kWord);
    } else if (size != 0) {
      std::memcpy(&word, bytes, size % kWord);
    }
    detail::PtrAccess::slot(*new (static_cast<Ptr<void>*>(to) + i) Ptr<void>).fill(word);
  }
}

void ring(const weft_chan* chan) {
  if (chan->bell) chan->bell->ring();
}

weft_status deliver(const Value& value, bool received, const weft_chan* chan, void* to) {
  if (to != nullptr) {
    if (detail::thread_state().goroutine == nullptr) {
      for (const Ptr<void>& word : value.words) hold(word.get());
    }
    if (detail::holds(detail::quiet_window(), to)) {
      std::memcpy(to, static_cast<const void*>(&value), chan->value_size);
    } else {
      copy_with_barrier(to, &value, chan->value_size);
    }
  }
  keep_alive(chan);
  return received ? WEFT_OK : WEFT_CLOSED;
}

// Silences the bells of the channels that have nothing to receive.
void settle_bells(std::span<const weft_case> cases) {
  for (const weft_case& one : cases) {
    if (one.is_send || one.chan == nullptr || !one.chan->bell) continue;
    one.chan->bell->silence();
    rt::Channel& channel = *channel_of(one.chan);
    if (channel.count != 0 || channel.closed) one.chan->bell->ring();
  }
}

weft_status select_case(std::span<const weft_case> cases, std::int64_t timeout, std::size_t& chosen) {
  std::array<ChannelOp, 6> few;
  const Array<ChannelOp> many =
      cases.size() < few.size() ? Array<ChannelOp>() : make_array<ChannelOp>(cases.size() + 1);
  ChannelOp* const ops = many.empty() ? few.data() : many.data();
  Value landing;
  std::size_t count = 0;
  for (const weft_case& one : cases) {
    if (one.is_send) check_value(one);
    ops[count++] = one.is_send
                       ? ChannelOp{channel_for(one.chan, kMaySend), const_cast<weft_case*>(&one), put_case, true}
                       : ChannelOp{channel_for(one.chan, kMayReceive), &landing};
  }
  const Receiver<Time> alarm = timeout > 0 && timeout != WEFT_FOREVER ? after(Duration(timeout)) : Receiver<Time>();
  Time ticked;
  if (alarm) ops[count++] = {detail::ChanAccess::channel(alarm), &ticked};

  const detail::Selected selected = detail::select_ops({ops, count}, timeout > 0);
  if (selected.index >= cases.size()) {
    settle_bells(cases);
    return WEFT_TIMEOUT;
  }
  chosen = selected.index;
  const weft_case& winner = cases[chosen];
  if (!winner.is_send) return deliver(landing, selected.received, winner.chan, winner.value);
  ring(winner.chan);
  return WEFT_OK;
}

}  // namespace

weft_chan* receiving_end(rt::Channel* channel, std::size_t value_size) {
  return channel != nullptr ? box(channel, kMayReceive, value_size, nullptr) : nullptr;
}

}  // namespace weft::capi

[[gnu::noinline]] weft_chan* weft_chan_new(size_t value_size, size_t capacity) {
  const void* const caller = __builtin_return_address(0);
  return guarded([&] { return make_chan(value_size, capacity, nullptr, caller); });
}

[[gnu::noinline]] weft_chan* weft_chan_new_pollable(size_t value_size, size_t capacity, int* descriptor) {
  const void* const caller = __builtin_return_address(0);
  return guarded([&] {
    required(descriptor, "weft_chan_new_pollable: the place for the descriptor");
    if (capacity == 0) throw std::invalid_argument("weft_chan_new_pollable: the capacity must be at least 1");
    weft_chan* const chan = make_chan(value_size, capacity, make<Bell>(), caller);
    *descriptor = chan->bell->descriptor();
    return chan;
  });
}

weft_chan* weft_chan_sender(weft_chan* chan) { return narrow(chan, kMaySend); }

weft_chan* weft_chan_receiver(weft_chan* chan) { return narrow(chan, kMayReceive); }

weft_chan* weft_after(int64_t duration) {
  return guarded([&] {
    const Receiver<Time> alarm = after(Duration(duration));
    return receiving_end(detail::ChanAccess::channel(alarm), sizeof(Time));
  });
}

weft_status weft_send(weft_chan* chan, const void* value) {
  return guarded([&] {
    weft_case send{chan, const_cast<void*>(value), true};
    check_value(send);
    Value element;
    if (chan != nullptr) put_case(&element, &send, true);
    detail::channel_send(channel_for(chan, kMaySend), &element);
    ring(required(chan, "weft_send: the channel"));  // A send on the nil channel never gets here.
  });
}

weft_status weft_recv(weft_chan* chan, void* value) {
  return guarded([&] {
    Value landing;
    const bool received = detail::channel_receive(channel_for(chan, kMayReceive), &landing);
    return deliver(landing, received, required(chan, "weft_recv: the channel"), value);
  });
}

weft_status weft_close(weft_chan* chan) {
  return guarded([&] {
    detail::channel_close(channel_for(chan, kMaySend));
    ring(required(chan, "weft_close: the channel"));
  });
}

size_t weft_chan_size(const weft_chan* chan) { return detail::channel_size(channel_of(chan)); }

size_t weft_chan_capacity(const weft_chan* chan) { return detail::channel_capacity(channel_of(chan)); }

weft_status weft_select(const weft_case* cases, size_t count, int64_t timeout, size_t* chosen) {
  std::size_t index = count;
  const weft_status status = guarded([&] {
    if (count != 0) required(cases, "weft_select: the list of cases");
    return select_case({cases, count}, timeout, index);
  });
  keep_alive(cases);
  if (chosen != nullptr) *chosen = index;
  return status;
}
