#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <span>
#include <type_traits>
#include <utility>
#include <weft/rt/chan.hpp>

namespace weft {
namespace detail {

// One case, as the runtime sees it.
struct ChannelOp {
  rt::Channel* channel = nullptr;  // null if nil, or for otherwise()
  void* value = nullptr;           // where to receive, or what to give to `put`
  PutFunction put = nullptr;       // null to copy the bytes
  bool is_send = false;
};

struct Selected {
  std::size_t index;  // the number of ops, if none was ready and `block` was false
  bool received;      // false if the channel was closed
};

Selected select_ops(std::span<const ChannelOp> ops, bool block);

struct NoHandler {
  void operator()() const noexcept {}
};

template <class T, class F>
struct RecvCase {
  ChannelOp op() noexcept { return {ChanAccess::channel(channel), &landing, nullptr, false}; }
  void finish(bool received) {
    if constexpr (std::is_invocable_v<F&, std::optional<T>>) {
      handler(landing.take(received));
    } else {
      static_assert(std::is_invocable_v<F&>, "on_recv's handler takes a std::optional<T>, or nothing");
      static_cast<void>(landing.take(received));
      handler();
    }
  }

  Receiver<T> channel;
  F handler;
  Landing<T> landing{};
};

// Keeps a small plain value, and otherwise only refers to the caller's, which is taken only if the case is chosen.
template <class T, class V, class F>
struct SendCase {
  static constexpr bool kKeepsValue = kCopiesBytes<T> && kCopiesBytes<std::remove_cvref_t<V>>;

  ChannelOp op() noexcept {
    if constexpr (kKeepsValue) {
      return {ChanAccess::channel(channel), std::addressof(value), nullptr, true};
    } else {
      const PutFunction put = [](void* to, void* from, bool is_landing) {
        put_value<T>(to, static_cast<V&&>(static_cast<SendCase*>(from)->value), is_landing);
      };
      return {ChanAccess::channel(channel), this, put, true};
    }
  }
  void finish(bool /*received*/) { handler(); }

  Sender<T> channel;
  F handler;
  std::conditional_t<kKeepsValue, T, V&&> value;
};

template <class F>
struct OtherwiseCase {
  using IsOtherwise = void;
  static ChannelOp op() noexcept { return {}; }
  void finish(bool /*received*/) { handler(); }

  F handler;
};

// Keeps select() from taking calls that are meant for POSIX's.
template <class Case>
concept SelectCase = requires(Case& one) {
  one.op();
};

template <class Case>
concept Otherwise = requires {
  typename std::remove_cvref_t<Case>::IsOtherwise;
};

}  // namespace detail

// The handler gets a std::optional<T>, which is empty if the channel is closed.
template <class C, class F = detail::NoHandler>
detail::RecvCase<typename C::value_type, std::decay_t<F>> on_recv(const C& channel, F&& handler = {}) {
  return {channel, std::forward<F>(handler), {}};
}

// `value` is moved or copied only if this case is chosen, so it must last until select returns.
template <class C, class V, class F = detail::NoHandler>
auto on_send(const C& channel, V&& value, F&& handler = {}) {
  using T = typename C::value_type;
  static_assert(std::is_convertible_v<V, T>, "on_send's value does not convert to the channel's type");
  using Case = detail::SendCase<T, V, std::decay_t<F>>;
  return Case{channel, std::forward<F>(handler), static_cast<decltype(Case::value)>(std::forward<V>(value))};
}

// Chosen when no other case is ready, so that select does not block.
template <class F = detail::NoHandler>
detail::OtherwiseCase<std::decay_t<F>> otherwise(F&& handler = {}) {
  return {std::forward<F>(handler)};
}

// Waits until some case can proceed, chooses uniformly among those that can, runs its handler and returns its index.
// With no cases it blocks for ever. Throws Panic if it chooses to send on a closed channel.
template <detail::SelectCase... Cases>
[[gnu::always_inline]] inline std::size_t select(Cases&&... cases) {
  constexpr int kDefaults = (0 + ... + int{detail::Otherwise<Cases>});
  static_assert(kDefaults <= 1, "select takes at most one otherwise()");
  const std::array<detail::ChannelOp, sizeof...(Cases)> ops{cases.op()...};
  [[maybe_unused]] const detail::Selected selected = detail::select_ops(ops, kDefaults == 0);
  std::size_t index = 0;
  static_cast<void>(
      ((selected.index == (detail::Otherwise<Cases> ? ops.size() : index) ? (cases.finish(selected.received), true)
                                                                          : (++index, false)) ||
       ...));
  detail::keep_frame();
  return index;
}

}  // namespace weft
