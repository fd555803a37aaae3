#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iosfwd>
#include <type_traits>
#include <weft/gc/slot.hpp>

namespace weft {

template <class T>
class Ptr;

namespace detail {

// Throws Panic unless `address` is inside a managed object.
void require_managed(const volatile void* address);

struct PtrAccess {
  template <class T>
  [[gnu::always_inline]] static Slot& slot(Ptr<T>& ptr) noexcept {
    return ptr.slot_;
  }

  // Something else must keep `raw` alive until this returns.
  template <class T>
  static Ptr<T> adopt(T* raw) noexcept {
    Ptr<T> ptr;
    ptr.slot_.fill(reinterpret_cast<std::uintptr_t>(raw));
    return ptr;
  }
};

}  // namespace detail

// Keeps a managed object alive, wherever the Ptr is stored. It is one word, and is used like std::shared_ptr: any
// number of goroutines may read one Ptr, but writing it needs the usual synchronisation. get() is a borrow.
template <class T>
class Ptr {
  template <class U>
  static constexpr bool kConverts = std::is_convertible_v<U*, T*>;

 public:
  using element_type = T;
  using InertType = Ptr;

  constexpr Ptr() noexcept = default;
  constexpr Ptr(std::nullptr_t) noexcept {}
  ~Ptr() = default;

  // Never throws, but inert.hpp relies on its not saying so.
  [[gnu::always_inline]] Ptr(const Ptr& other) { slot_.fill(other.slot_.word()); }
  [[gnu::always_inline]] Ptr(Ptr&& other) noexcept { take_new(other); }
  template <class U>
  requires kConverts<U> Ptr(const Ptr<U>& other)
  noexcept { slot_.fill(word(other.get())); }
  template <class U>
  requires kConverts<U> Ptr(Ptr<U>&& other)
  noexcept { take_new(other); }

  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): setting a slot to its own word is harmless
  [[gnu::always_inline]] Ptr& operator=(const Ptr& other) noexcept {
    slot_.set(other.slot_.word());
    return *this;
  }
  [[gnu::always_inline]] Ptr& operator=(Ptr&& other) noexcept {
    slot_.take(other.slot_, other.slot_.word());
    return *this;
  }
  [[gnu::always_inline]] Ptr& operator=(std::nullptr_t) noexcept {
    reset();
    return *this;
  }

  [[gnu::always_inline]] void reset() noexcept { slot_.clear(); }
  void swap(Ptr& other) noexcept {
    const Ptr mine = *this;
    *this = other;
    other = mine;
  }
  friend void swap(Ptr& a, Ptr& b) noexcept { a.swap(b); }

  [[nodiscard, gnu::always_inline]] T* get() const noexcept { return reinterpret_cast<T*>(slot_.word()); }
  [[gnu::always_inline]] std::add_lvalue_reference_t<T> operator*() const noexcept { return *get(); }
  [[gnu::always_inline]] T* operator->() const noexcept { return get(); }
  [[gnu::always_inline]] explicit operator bool() const noexcept { return slot_.word() != 0; }

  template <class U>
  bool operator==(const Ptr<U>& other) const noexcept {
    return get() == other.get();
  }
  template <class U>
  std::strong_ordering operator<=>(const Ptr<U>& other) const noexcept {
    using Common = std::common_type_t<T*, U*>;  // libstdc++ would compare the addresses of a base and its whole.
    return std::compare_three_way()(static_cast<Common>(get()), static_cast<Common>(other.get()));
  }
  bool operator==(std::nullptr_t) const noexcept { return !*this; }
  std::strong_ordering operator<=>(std::nullptr_t) const noexcept { return slot_.word() <=> 0U; }

 private:
  friend detail::PtrAccess;

  [[gnu::always_inline]] static std::uintptr_t word(T* raw) noexcept { return reinterpret_cast<std::uintptr_t>(raw); }

  template <class U>
  [[gnu::always_inline]] void take_new(Ptr<U>& other) noexcept {
    slot_.fill(word(other.get()));
    other.reset();
  }

  detail::Slot slot_;
};

// A Ptr to a managed object or to any part of one, which keeps the whole alive: `ptr_to(this)`, `ptr_to(&p->field)`. It
// works in constructors too. Throws Panic if the object was not made by weft.
template <class T>
Ptr<T> ptr_to(T* raw) {
  if (raw != nullptr) detail::require_managed(raw);
  return detail::PtrAccess::adopt(raw);
}

template <class T, class U>
Ptr<T> static_pointer_cast(const Ptr<U>& ptr) noexcept {
  return detail::PtrAccess::adopt(static_cast<T*>(ptr.get()));
}
template <class T, class U>
Ptr<T> dynamic_pointer_cast(const Ptr<U>& ptr) noexcept {
  return detail::PtrAccess::adopt(dynamic_cast<T*>(ptr.get()));
}
template <class T, class U>
Ptr<T> const_pointer_cast(const Ptr<U>& ptr) noexcept {
  return detail::PtrAccess::adopt(const_cast<T*>(ptr.get()));
}
template <class T, class U>
Ptr<T> reinterpret_pointer_cast(const Ptr<U>& ptr) noexcept {
  return detail::PtrAccess::adopt(reinterpret_cast<T*>(ptr.get()));
}

template <class Char, class Traits, class T>
std::basic_ostream<Char, Traits>& operator<<(std::basic_ostream<Char, Traits>& out, const Ptr<T>& ptr) {
  return out << static_cast<const void*>(ptr.get());
}

}  // namespace weft

template <class T>
struct std::hash<weft::Ptr<T>> {
  std::size_t operator()(const weft::Ptr<T>& ptr) const noexcept { return std::hash<T*>()(ptr.get()); }
};
