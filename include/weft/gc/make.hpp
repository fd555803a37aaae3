#pragma once

#include <cstddef>
#include <new>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>
#include <weft/gc/allocate.hpp>
#include <weft/gc/inert.hpp>
#include <weft/gc/ptr.hpp>

namespace weft {
namespace detail {

template <class T>
inline constexpr std::size_t kSizeOf = sizeof(T);  // NOLINT(bugprone-sizeof-expression): T may be a pointer

// The kind of memory for Ts that the collector need not destroy.
template <class T>
constexpr Kind storage_kind() {
  static_assert(alignof(T) <= kMaxAlignment, "weft aligns objects to at most 8192 bytes");
  // A Ptr has a destructor. One that is placed in raw storage by hand finds itself unscanned, and becomes a root.
  return std::is_trivially_destructible_v<T> ? Kind::kData : Kind::kScanned;
}

template <class T>
constexpr Kind kind_of() {
  return is_inert<T>() ? storage_kind<T>() : Kind::kFinalized;
}

// Counts bytes from malloc, which a managed object has taken over, towards the next cycle.
void count_buffer(std::size_t bytes);
// A smaller buffer is not worth the call: its object counts for a good part of it.
inline constexpr std::size_t kCountedBuffer = 128;

template <class T>
concept HasBuffer = std::is_same_v<T, std::string> ||
    (std::is_same_v<T, std::vector<typename T::value_type>> && !std::is_same_v<typename T::value_type, bool>);

// A small object may own a large buffer, and a loop that makes such objects would seldom start a cycle.
template <class T>
[[gnu::always_inline]] inline std::size_t buffer_bytes(const T& value) {
  if constexpr (HasBuffer<T>) {
    return value.capacity() * kSizeOf<typename T::value_type>;
  } else {
    return 0;
  }
}

// Whether a T outlasts the destructors that can reach it. Nobody can tell when a buffer of plain values goes.
template <class T>
inline constexpr bool kIsStorage = HasBuffer<T>&& requires {
  requires std::is_trivially_destructible_v<typename T::value_type>;
};

template <class T>
inline constexpr Finalizer kObjectFinalizer{[](void* object, void* /*trailer*/) { static_cast<T*>(object)->~T(); },
                                            kIsStorage<T>};

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
#pragma GCC diagnostic ignored "-Wmissing-braces"
#pragma GCC diagnostic ignored "-Wnarrowing"  // Clang 14 has only braces for aggregates, where others take parentheses.
template <class T, class... Args>
[[gnu::always_inline]] inline void construct(void* memory, Args&&... args) {
  if constexpr (std::is_constructible_v<T, Args...>) {
    ::new (memory) T(std::forward<Args>(args)...);
  } else {
    static_assert(std::is_aggregate_v<T>, "weft::make: the type has no constructor for these arguments");
    ::new (memory) T{std::forward<Args>(args)...};
  }
}
#pragma GCC diagnostic pop

}  // namespace detail

// Makes a managed T, which may be an aggregate. Once nothing reaches it, its destructor runs in a goroutine of the
// runtime's. Throws std::bad_alloc, or whatever the constructor throws, in which case no destructor runs.
template <class T, class... Args>
[[gnu::always_inline]] inline Ptr<T> make(Args&&... args) {
  static_assert(!std::is_array_v<T>, "weft::make: use make_array for arrays");
  using Object = std::remove_cv_t<T>;
  constexpr detail::Kind kKind = detail::kind_of<Object>();
  constexpr bool kFinalized = kKind == detail::Kind::kFinalized;
  constexpr std::size_t kBytes = detail::padded(sizeof(T), kFinalized ? sizeof(void*) : 0, alignof(T));
  Ptr<T> ptr;
  void* memory = detail::allocate(detail::PtrAccess::slot(ptr), kKind, kBytes, detail::kTypeName<Object>);
  if constexpr (kFinalized) {
    const std::size_t given = (detail::buffer_bytes(args) + ... + 0);
    detail::construct<Object>(memory, std::forward<Args>(args)...);
    detail::trailer(memory, kBytes) = &detail::kObjectFinalizer<Object>;
    const std::size_t held = detail::HasBuffer<Object> ? detail::buffer_bytes(*static_cast<Object*>(memory)) : given;
    if (held >= detail::kCountedBuffer) detail::count_buffer(held);
  } else {
    detail::construct<Object>(memory, std::forward<Args>(args)...);
  }
  return ptr;
}

}  // namespace weft
