#pragma once

#include <exception>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

namespace weft::detail {

// What a call returned or threw, on its way to another stack.
template <class R>
class Outcome {
 public:
  // Lets an exception through.
  template <class F>
  [[gnu::always_inline]] void keep(F&& f) {
    if constexpr (std::is_void_v<R>) {
      std::forward<F>(f)();
    } else if constexpr (std::is_reference_v<R>) {
      R result = std::forward<F>(f)();
      value_ = std::addressof(result);
    } else {
      value_.emplace(std::forward<F>(f)());
    }
  }

  template <class F>
  void capture(F&& f) {
    try {
      keep(std::forward<F>(f));
    } catch (...) {
      error_ = std::current_exception();
    }
  }

  R take() {
    if (!std::is_void_v<R> ? !value_ : static_cast<bool>(error_)) std::rethrow_exception(std::move(error_));
    if constexpr (std::is_reference_v<R>) {
      return static_cast<R>(**value_);
    } else if constexpr (!std::is_void_v<R>) {
      return std::move(*value_);
    }
  }

 private:
  using Stored =
      std::conditional_t<std::is_void_v<R> || std::is_reference_v<R>, std::add_pointer_t<R>, std::remove_cv_t<R>>;

  std::optional<Stored> value_;
  std::exception_ptr error_;
};

// Follows a call into the runtime, so that it is no tail call and the caller's line shows in tracebacks.
[[gnu::always_inline]] inline void keep_frame() noexcept { asm volatile(""); }

}  // namespace weft::detail
