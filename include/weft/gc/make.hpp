#pragma once

#include <new>
#include <type_traits>
#include <utility>
#include <weft/gc/allocate.hpp>
#include <weft/gc/inert.hpp>
#include <weft/gc/ptr.hpp>

namespace weft {
namespace detail {

template <class T>
constexpr Kind kind_of() {
  static_assert(alignof(T) <= kMaxAlignment, "weft aligns objects to at most 8192 bytes");
  if (!is_inert<T>()) return Kind::kFinalized;
  // A Ptr has a destructor. One that is placed in raw storage by hand finds itself unscanned, and becomes a root.
  return std::is_trivially_destructible_v<T> ? Kind::kData : Kind::kScanned;
}

template <class T>
inline constexpr Finalizer kObjectFinalizer{[](void* object, void* /*trailer*/) { static_cast<T*>(object)->~T(); },
                                            false};

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
#pragma GCC diagnostic ignored "-Wmissing-braces"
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
  void* memory = detail::allocate(detail::PtrAccess::slot(ptr), kKind, kBytes);
  detail::construct<Object>(memory, std::forward<Args>(args)...);
  if constexpr (kFinalized) detail::trailer(memory, kBytes) = &detail::kObjectFinalizer<Object>;
  return ptr;
}

}  // namespace weft
