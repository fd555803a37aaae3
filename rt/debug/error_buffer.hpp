#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "base/fatal.hpp"

namespace weft::rt {

// Gathers text for standard error into few writes, with no malloc and no lock. It is a base::TextSink.
class ErrorBuffer {
 public:
  ErrorBuffer() = default;
  ~ErrorBuffer() { flush(); }
  ErrorBuffer(const ErrorBuffer&) = delete;
  ErrorBuffer& operator=(const ErrorBuffer&) = delete;

  void operator()(std::string_view piece) {
    if (piece.size() > text_.size() - size_) flush();
    if (piece.size() > text_.size()) return base::write_error(piece);
    size_ += piece.copy(text_.data() + size_, piece.size());
  }

  // At most 256 bytes.
  template <class... Args>
  void print(fmt::format_string<Args...> format, Args&&... args) {
    std::array<char, 256> piece{};
    (*this)({piece.data(), fmt::format_to_n(piece.data(), piece.size(), format, std::forward<Args>(args)...).out});
  }

  void flush() { base::write_error({text_.data(), std::exchange(size_, 0)}); }

 private:
  std::array<char, 4096> text_{};  // what a pipe takes in one piece
  std::size_t size_ = 0;
};

}  // namespace weft::rt
