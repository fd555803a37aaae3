// Closures that wait in the managed heap.
#pragma once

#include <type_traits>
#include <utility>
#include <weft/gc/make.hpp>

namespace weft::detail {

// As make(), but the object is always scanned, so raw pointers in it count, and destroying it is up to the caller.
template <class T, class... Args>
Ptr<T> make_unfinalized(Args&&... args) {
  static_assert(alignof(T) <= kMaxAlignment, "weft aligns objects to at most 8192 bytes");
  Ptr<T> ptr;
  construct<T>(allocate(PtrAccess::slot(ptr), Kind::kScanned, sizeof(T), kTypeName<T>), std::forward<Args>(args)...);
  return ptr;
}

// A function for the runtime to call later, any number of times.
struct Callback {
  template <class F>
  static Callback of(F&& f) {
    using Fn = std::decay_t<F>;
    static_assert(std::is_invocable_v<Fn&>, "weft::after_func takes something that can be called with no arguments");
    const auto call = [](void* closure) { (*static_cast<Fn*>(closure))(); };
    if constexpr (is_inert<Fn>()) {
      return {make_unfinalized<Fn>(std::forward<F>(f)), call};
    } else {
      return {make<Fn>(std::forward<F>(f)), call};
    }
  }

  Ptr<void> closure;
  void (*call)(void* closure);
};

}  // namespace weft::detail
