// Labels say what a goroutine is working on, in profiles and leak reports.
#pragma once

#include <initializer_list>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>
#include <weft/base/function_ref.hpp>
#include <weft/rt/outcome.hpp>

namespace weft {

struct Label {
  std::string_view key;
  std::string_view value;

  bool operator==(const Label&) const = default;
};

namespace detail {
void call_with_labels(std::span<const Label> added, FunctionRef<void()> body);
}

// Calls `f` with copies of `added` among the caller's labels, replacing any with the same keys. Goroutines that it
// starts keep them for life.
template <class F>
std::invoke_result_t<F> with_labels(std::span<const Label> added, F&& f) {
  detail::Outcome<std::invoke_result_t<F>> outcome;
  detail::call_with_labels(added, [&] { outcome.keep(std::forward<F>(f)); });
  return outcome.take();
}

template <class F>
std::invoke_result_t<F> with_labels(std::initializer_list<Label> added, F&& f) {
  return with_labels(std::span(added), std::forward<F>(f));
}

// The caller's labels, sorted by key. They are valid until the with_labels() call that set them returns, or for life
// if inherited.
std::span<const Label> labels();

}  // namespace weft
