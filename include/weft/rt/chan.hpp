// Channels. A Chan, and each of its two ends, is a one-word handle that may be copied and stored wherever a Ptr may.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <new>
#include <optional>
#include <type_traits>
#include <utility>
#include <weft/gc/make.hpp>
#include <weft/rt/optional_iterator.hpp>
#include <weft/rt/outcome.hpp>

namespace weft {

namespace rt {
struct Channel;
}

// A value that says nothing, for channels that only signal.
struct Unit {
  bool operator==(const Unit&) const = default;
};

class Context;

namespace detail {
template <class T>
struct ChanSelect;  // in chan_select.hpp
}

// What try_recv() returns: a value, or else whether one can still come.
template <class T>
class Polled : public std::optional<T> {
 public:
  [[nodiscard]] bool closed() const noexcept { return !this->has_value() && is_closed_; }

 private:
  friend detail::ChanSelect<T>;

  bool is_closed_ = true;
};

namespace detail {

// Constructs an element from whatever is at `from`. `to` is a slot in the buffer, or else a receiver's Landing.
using PutFunction = void (*)(void* to, void* from, bool is_landing);

struct ElementType {
  std::size_t size;
  std::size_t alignment;
  Kind kind;
  PutFunction move;  // These two are null if copying the bytes will do.
  void (*destroy)(void* element);
};

template <class T>
inline constexpr bool kCopiesBytes = std::is_trivially_copyable_v<T>;

// Such a value goes straight into the receiver's optional, since one more move could lose it.
template <class T>
inline constexpr bool kMoveMayThrow = !kCopiesBytes<T> && !std::is_nothrow_move_constructible_v<T>;

template <class T, class From>
void put_value(void* to, From&& from, [[maybe_unused]] bool is_landing) {
  if constexpr (kMoveMayThrow<T>) {
    if (is_landing) return static_cast<void>((*static_cast<std::optional<T>**>(to))->emplace(std::forward<From>(from)));
  }
  ::new (to) T(std::forward<From>(from));
}

template <class T>
void put_element(void* to, void* from, bool is_landing) {
  put_value<T>(to, std::move(*static_cast<T*>(from)), is_landing);
}

template <class T>
inline constexpr ElementType kElementType = {
    sizeof(T),  // NOLINT(bugprone-sizeof-expression): T may well be a pointer
    alignof(T), kind_of<T>(), kCopiesBytes<T> ? nullptr : &put_element<T>,
    kCopiesBytes<T> ? nullptr : +[](void* element) { static_cast<T*>(element)->~T(); }};

inline constexpr std::uintptr_t kMaySend = 1;  // and close
inline constexpr std::uintptr_t kMayReceive = 2;

// A handle's word is the channel's address, then the handle's rights, then the low bits of the handle's own address. So
// the leak detector can tell a live handle from a stale copy of one, and knows whom it could wake.
inline std::uintptr_t handle_tag(const void* slot, std::uintptr_t rights) noexcept {
  return rights << 48U | reinterpret_cast<std::uintptr_t>(slot) << 47U;
}

// `owner` gets an untagged word. The caller is recorded as the channel's maker.
void make_channel(Slot& owner, const ElementType& type, std::size_t capacity);
// A null channel is nil.
void channel_send(rt::Channel* channel, void* value);
// Constructs a value at `to` and returns true, or returns false once the channel is closed and drained.
bool channel_receive(rt::Channel* channel, void* to);
void channel_close(rt::Channel* channel);
std::size_t channel_size(const rt::Channel* channel) noexcept;
std::size_t channel_capacity(const rt::Channel* channel) noexcept;

// Room for a received value.
template <class T>
union RawLanding {
  RawLanding() {}   // NOLINT(modernize-use-equals-default): that may be deleted
  ~RawLanding() {}  // NOLINT(modernize-use-equals-default)
  RawLanding(const RawLanding&) = delete;
  RawLanding& operator=(const RawLanding&) = delete;

  [[gnu::always_inline]] std::optional<T> take(bool received) {
    if (!received) return nothing();
    const std::unique_ptr<T, decltype([](T* spent) { spent->~T(); })> destroy(std::addressof(value));
    return std::optional<T>(std::in_place, std::move(value));
  }

  // Out of line, or GCC warns of an uninitialised value wherever users write `*channel.recv()`.
  [[gnu::noinline]] static std::optional<T> nothing() noexcept { return std::nullopt; }

  T value;
};

template <class T>
struct OptionalLanding {
  std::optional<T>&& take(bool received) {
    if (!received) value.reset();
    return std::move(value);
  }

  std::optional<T>* place = &value;  // First, for put_value().
  std::optional<T> value{};
};

template <class T>
using Landing = std::conditional_t<kMoveMayThrow<T>, OptionalLanding<T>, RawLanding<T>>;

template <class T>
[[gnu::always_inline]] inline std::optional<T> receive_in_place(rt::Channel* channel) {
  std::optional<T> value;
  std::optional<T>* place = &value;
  channel_receive(channel, &place);
  return value;
}

struct ChanAccess;
template <class T>
class ChanIterator;

template <class T, std::uintptr_t Rights>
class ChanHandle {
  static constexpr bool kSends = (Rights & kMaySend) != 0;
  static constexpr bool kReceives = (Rights & kMayReceive) != 0;

 public:
  using value_type = T;
  using InertType = ChanHandle;
  using iterator = ChanIterator<T>;

  // A Chan is unbuffered unless given a capacity. An end on its own starts nil, as does a handle once moved from.
  [[gnu::always_inline]] ChanHandle() requires(kSends&& kReceives) : ChanHandle(0) {}
  constexpr ChanHandle() noexcept requires(!kSends || !kReceives) {
  }  // NOLINT(modernize-use-equals-default): Clang 14 cannot choose between constrained defaults
  [[gnu::always_inline]] explicit ChanHandle(std::size_t capacity) requires(kSends&& kReceives) {
    static_assert(std::is_move_constructible_v<T> && !std::is_const_v<T>, "a channel's values must be movable");
    make_channel(slot_, kElementType<T>, capacity);
    slot_.set(word_for(channel()));
  }
  // Sends and receives on it block for ever, and select never chooses it.
  static ChanHandle nil() noexcept { return ChanHandle(Nil()); }

  ~ChanHandle() = default;
  // Never throws, but inert.hpp relies on its not saying so.
  ChanHandle(const ChanHandle& other) { slot_.fill(word_for(other.channel())); }
  ChanHandle(ChanHandle&& other) noexcept { slot_.take(other.slot_, word_for(other.channel())); }
  template <std::uintptr_t More>
  requires((More & Rights) == Rights) ChanHandle(const ChanHandle<T, More>& other)
  noexcept { slot_.fill(word_for(other.channel())); }
  template <std::uintptr_t More>
  requires((More & Rights) == Rights) ChanHandle(ChanHandle<T, More>&& other)
  noexcept { slot_.take(other.slot_, word_for(other.channel())); }
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): setting a slot to its own word is harmless
  ChanHandle& operator=(const ChanHandle& other) noexcept {
    slot_.set(word_for(other.channel()));
    return *this;
  }
  ChanHandle& operator=(ChanHandle&& other) noexcept {
    slot_.take(other.slot_, word_for(other.channel()));
    return *this;
  }

  // Blocks until a receiver or the buffer takes the value. Throws Panic if the channel is closed, or gets closed.
  [[gnu::always_inline]] void send(T value) const requires kSends {
    channel_send(channel(), std::addressof(value));
    keep_frame();
  }

  // Wakes everyone. Buffered values can still be received. Throws Panic if the channel is closed already, or nil.
  void close() const requires kSends { channel_close(channel()); }

  // Blocks until there is a value. Empty once the channel is closed and drained.
  [[gnu::always_inline]] std::optional<T> recv() const  // NOLINT(modernize-use-nodiscard): waiting may be the point
      requires kReceives {
    if constexpr (kMoveMayThrow<T>) {
      return receive_in_place<T>(channel());
    } else {
      Landing<T> landing;
      return landing.take(channel_receive(channel(), &landing));
    }
  }

  // These never block. `value` is moved or copied only if it is sent.
  template <class V = T>
  bool try_send(V&& value) const requires kSends {  // NOLINT(modernize-use-nodiscard): dropping it may be the point
    return ChanSelect<T>::try_send(*this, std::forward<V>(value));
  }
  Polled<T> try_recv() const requires kReceives {  // NOLINT(modernize-use-nodiscard): likewise
    return ChanSelect<T>::try_recv(*this);
  }

  // These throw a std::system_error of context.err(), with nothing sent or received, if that is done before or
  // meanwhile.
  template <class V = T>
  [[gnu::always_inline]] void send(const Context& context, V&& value) const requires kSends {
    ChanSelect<T>::send(*this, context, std::forward<V>(value));
  }
  [[gnu::always_inline]] std::optional<T> recv(const Context& context) const  // NOLINT(modernize-use-nodiscard)
      requires kReceives {
    return ChanSelect<T>::recv(*this, context);
  }

  // Receives until the channel is closed and drained.
  [[nodiscard]] iterator begin() const requires kReceives { return iterator(*this); }
  [[nodiscard]] iterator end() const requires kReceives { return iterator(); }

  [[nodiscard]] std::size_t size() const noexcept { return channel_size(channel()); }
  [[nodiscard]] std::size_t capacity() const noexcept { return channel_capacity(channel()); }
  explicit operator bool() const noexcept { return slot_.word() != 0; }

  // Handles are equal if they are to the same channel.
  template <std::uintptr_t Other>
  bool operator==(const ChanHandle<T, Other>& other) const noexcept {
    return channel() == other.channel();
  }

 private:
  template <class, std::uintptr_t>
  friend class ChanHandle;
  friend ChanAccess;

  struct Nil {};
  explicit ChanHandle(Nil /*tag*/) noexcept {}

  [[nodiscard, gnu::always_inline]] rt::Channel* channel() const noexcept {
    return reinterpret_cast<rt::Channel*>(slot_.word() & kAddressMask);
  }
  [[gnu::always_inline]] std::uintptr_t word_for(rt::Channel* channel) const noexcept {
    return channel == nullptr ? 0 : reinterpret_cast<std::uintptr_t>(channel) | handle_tag(&slot_, Rights);
  }

  Slot slot_;
};

template <class T>
class ChanIterator : public OptionalIterator<ChanIterator<T>, T> {
 public:
  ChanIterator() = default;
  explicit ChanIterator(ChanHandle<T, kMayReceive> source) : source_(std::move(source)) { ++*this; }

 private:
  friend OptionalIterator<ChanIterator, T>;

  [[gnu::always_inline]] std::optional<T> fetch() const { return source_.recv(); }

  ChanHandle<T, kMayReceive> source_;
};

struct ChanAccess {
  template <class T, std::uintptr_t Rights>
  [[gnu::always_inline]] static rt::Channel* channel(const ChanHandle<T, Rights>& handle) noexcept {
    return handle.channel();
  }

  // Something else must keep `channel` alive until this returns.
  template <class Handle>
  static Handle adopt(rt::Channel* channel) noexcept {
    Handle handle;
    handle.slot_.fill(handle.word_for(channel));
    return handle;
  }
};

}  // namespace detail

template <class T>
using Chan = detail::ChanHandle<T, detail::kMaySend | detail::kMayReceive>;
template <class T>
using Sender = detail::ChanHandle<T, detail::kMaySend>;
template <class T>
using Receiver = detail::ChanHandle<T, detail::kMayReceive>;

}  // namespace weft

template <class T, std::uintptr_t Rights>
struct std::hash<weft::detail::ChanHandle<T, Rights>> {
  std::size_t operator()(const weft::detail::ChanHandle<T, Rights>& handle) const noexcept {
    return std::hash<const void*>()(weft::detail::ChanAccess::channel(handle));
  }
};
