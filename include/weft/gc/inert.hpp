// Decides at compile time whether a dead object may be dropped without running its destructor.
//
// An inert type's destructor does nothing but clear Ptrs. Saying no is always safe, so every doubt ends in no. An
// aggregate is inert if it declares no destructor and all its fields are inert, which is found out by initialising it
// from probes that convert to anything, but without throwing only to inert types.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <type_traits>
#include <utility>

namespace weft::detail {

template <class T>
constexpr bool is_inert();

// weft's own types say `using InertType = Self;`. Naming the type keeps a derived class from inheriting the claim.
template <class T>
concept DeclaredInert = std::is_same_v<typename T::InertType, T>;

struct FieldProbe {
  // Being for rvalues, this is at least as good a match as a field's own catch-all constructor.
  template <class Field>
  operator Field() && noexcept(is_inert<std::remove_cv_t<Field>>());
};
struct ReferenceProbe {
  template <class Field>
  operator Field&() const;
};
struct OpaqueProbe {};

template <std::size_t>
using ProbeAt = FieldProbe;

// Whether the probes reach every field: they do if nothing at all is accepted after them.
template <class T, class... Probes>
concept Fills = requires {
  T{Probes{}...};
}
&&!requires { T{Probes{}..., {}}; }
&&!requires { T{Probes{}..., ReferenceProbe{}}; }
&&!requires { T{Probes{}..., OpaqueProbe{}}; };

inline constexpr std::size_t kMaxProbes = 64;

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
#pragma GCC diagnostic ignored "-Wmissing-braces"
#pragma GCC diagnostic ignored "-Wconversion"
template <class T, std::size_t... I>
constexpr bool has_inert_fields(std::index_sequence<I...> /*probes*/) {
  if constexpr (!requires { T{ProbeAt<I>{}..., FieldProbe{}}; } && Fills<T, ProbeAt<I>...>) {
    return noexcept(T{ProbeAt<I>{}...});
  } else if constexpr (sizeof...(I) < kMaxProbes) {
    return has_inert_fields<T>(std::make_index_sequence<sizeof...(I) + 1>());
  } else {
    return false;
  }
}
#pragma GCC diagnostic pop

template <class T>
struct InertRule {
  static constexpr bool decide() {
    if constexpr (std::is_aggregate_v<T> && std::is_class_v<T>) {
      // A declared destructor makes moving the same as copying. Ptr's move is noexcept and its copy is not, so a
      // difference between the two shows that there is none.
      if constexpr (std::is_nothrow_move_constructible_v<T> && !std::is_nothrow_copy_constructible_v<T>) {
        return has_inert_fields<T>(std::index_sequence<>());
      }
    }
    return false;
  }
};
template <class T>
struct InertRule<std::optional<T>> {
  static constexpr bool decide() { return is_inert<T>(); }
};
template <class T, std::size_t N>
struct InertRule<std::array<T, N>> : InertRule<std::optional<T>> {};
template <class A, class B>
struct InertRule<std::pair<A, B>> {
  static constexpr bool decide() { return is_inert<A>() && is_inert<B>(); }
};

template <class T>
constexpr bool is_inert() {
  using Bare = std::remove_cv_t<std::remove_all_extents_t<T>>;
  if constexpr (std::is_trivially_destructible_v<Bare> || DeclaredInert<Bare>) {
    return true;
  } else {
    return InertRule<Bare>::decide();
  }
}

}  // namespace weft::detail
