// The members of a channel that are a select in disguise.
#pragma once

#include <optional>
#include <utility>
#include <weft/rt/chan.hpp>
#include <weft/rt/context.hpp>
#include <weft/rt/select.hpp>

namespace weft::detail {

template <class T>
struct ChanSelect {
  template <class C, class V>
  static bool try_send(const C& channel, V&& value) {
    return select(on_send(channel, std::forward<V>(value)), otherwise()) == 0;
  }

  template <class C>
  static Polled<T> try_recv(const C& channel) {
    Polled<T> result;
    receive_or(channel, result, otherwise([&] { result.is_closed_ = false; }));
    return result;
  }

  template <class C, class V>
  [[gnu::always_inline]] static void send(const C& channel, const Context& context, V&& value) {
    context.throw_if_done();
    if (select(on_send(channel, std::forward<V>(value)), on_recv(context.done())) != 0) context.throw_if_done();
  }

  template <class C>
  [[gnu::always_inline]] static std::optional<T> recv(const C& channel, const Context& context) {
    context.throw_if_done();
    std::optional<T> result;
    if (receive_or(channel, result, on_recv(context.done())) != 0) context.throw_if_done();
    return result;
  }

 private:
  template <class C, class Other>
  [[gnu::always_inline]] static std::size_t receive_or(const C& channel, std::optional<T>& result, Other&& other) {
    auto receiving = on_recv(channel, [&result](std::optional<T>&& value) {
      if (value) result.emplace(std::move(*value));
    });
    if constexpr (kMoveMayThrow<T>) receiving.landing.place = &result;
    return select(receiving, std::forward<Other>(other));
  }
};

}  // namespace weft::detail
