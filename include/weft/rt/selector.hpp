#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>
#include <weft/gc/array.hpp>
#include <weft/rt/callback.hpp>
#include <weft/rt/select.hpp>

namespace weft {

// A select whose cases are known only at run time. It can be waited on again and again, by one goroutine at a time.
// Cases are numbered from 0 as they are added, and their handlers may add and disable cases.
class Selector {
 public:
  Selector() = default;
  ~Selector();
  Selector(const Selector&) = delete;
  Selector& operator=(const Selector&) = delete;

  // The handler gets a std::optional<T>, which is empty if the channel is closed.
  template <class C, class F = detail::NoHandler>
  std::size_t on_recv(const C& channel, F&& handler = {}) {
    using T = typename C::value_type;
    return add<detail::RecvCase<T, std::decay_t<F>>>(Receiver<T>(channel), std::forward<F>(handler));
  }

  // The case is disabled once it has sent its value.
  template <class C, class F = detail::NoHandler>
  std::size_t on_send(const C& channel, typename C::value_type value, F&& handler = {}) {
    using T = typename C::value_type;
    return add<Send<T, std::decay_t<F>>>(Sender<T>(channel), std::forward<F>(handler), std::move(value));
  }

  // It will not be chosen again. Throws std::out_of_range if there is no such case.
  void disable(std::size_t index);
  // Whether no case is left that could be chosen, so that wait() would block for ever.
  [[nodiscard]] bool empty() const noexcept { return enabled_ == 0; }

  // As select(), without otherwise() and with it. Each returns the number of the case that ran.
  [[gnu::always_inline]] std::size_t wait() { return finish(detail::select_ops({ops_.data(), size_}, true)); }
  std::optional<std::size_t> poll();

 private:
  template <class T, class F>
  struct Send {
    detail::ChannelOp op() noexcept {
      return {detail::ChanAccess::channel(channel), std::addressof(value), detail::kElementType<T>.move, true};
    }
    void finish(bool /*received*/) { handler(); }

    Sender<T> channel;
    F handler;
    T value;
  };

  struct Entry {
    Ptr<void> object;
    void (*finish)(void* object, bool received);
    void (*destroy)(void* object);
  };

  template <class Case, class... Parts>
  std::size_t add(Parts&&... parts) {
    make_room();
    const Ptr<Case> object = detail::make_unfinalized<Case>(std::forward<Parts>(parts)...);
    return add(object->op(), {object, [](void* self, bool received) { static_cast<Case*>(self)->finish(received); },
                              [](void* self) { static_cast<Case*>(self)->~Case(); }});
  }
  std::size_t add(const detail::ChannelOp& op, Entry entry) noexcept;
  void make_room();
  std::size_t finish(detail::Selected selected);

  Array<detail::ChannelOp> ops_;
  Array<Entry> entries_;
  std::size_t size_ = 0;
  std::size_t enabled_ = 0;
};

}  // namespace weft
