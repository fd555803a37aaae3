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
    select(on_recv(channel, into(result)), otherwise([&] { result.is_closed_ = false; }));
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
    if (select(on_recv(channel, into(result)), on_recv(context.done())) != 0) context.throw_if_done();
    return result;
  }

 private:
  static auto into(std::optional<T>& result) {
    return [&result](std::optional<T>&& value) {
      if (value) result.emplace(std::move(*value));
    };
  }
};

}  // namespace weft::detail
