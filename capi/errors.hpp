// Where exceptions become codes.
#pragma once

#include <weft/weft.h>

#include <type_traits>

namespace weft::capi {

// Records the exception being handled as the caller's last failure.
weft_status record_exception() noexcept;
weft_status record_failure(weft_status status, const char* message) noexcept;

// Returns what `body` does, or WEFT_OK for nothing. An exception becomes its status, or else a null result.
template <class Body>
[[gnu::always_inline]] inline auto guarded(Body body) noexcept {
  using Result = std::conditional_t<std::is_void_v<decltype(body())>, weft_status, decltype(body())>;
  try {
    if constexpr (std::is_void_v<decltype(body())>) {
      body();
      return WEFT_OK;
    } else {
      return body();
    }
  } catch (...) {
    const weft_status status = record_exception();
    if constexpr (std::is_same_v<Result, weft_status>) {
      return status;
    } else {
      return Result{};
    }
  }
}

[[noreturn]] void refuse_null(const char* what);

// Throws std::invalid_argument for null. `what` is as in "weft_go: the function".
template <class T>
T* required(T* pointer, const char* what) {
  if (pointer == nullptr) [[unlikely]]
    refuse_null(what);
  return pointer;
}

}  // namespace weft::capi
