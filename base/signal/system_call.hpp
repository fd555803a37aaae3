#pragma once

#include <array>
#include <cstdint>
#include <type_traits>

namespace weft::base {

struct SystemCall {
  long number = -1;
  std::array<std::uintptr_t, 6> arguments{};
};

template <class... Arguments>
SystemCall make_system_call(long number, Arguments... arguments) {
  const auto word = []<class T>(T value) {
    if constexpr (std::is_pointer_v<T>) {
      return reinterpret_cast<std::uintptr_t>(value);
    } else {
      return static_cast<std::uintptr_t>(value);
    }
  };
  return {number, {word(arguments)...}};
}

}  // namespace weft::base
