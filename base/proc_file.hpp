#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace weft::base {

// A file of /proc, read with no malloc, no lock and no cancellation point.
class ProcFile {
 public:
  explicit ProcFile(const char* path);
  ~ProcFile();
  ProcFile(const ProcFile&) = delete;
  ProcFile& operator=(const ProcFile&) = delete;

  // The next line without its end, valid until the next call. A line longer than the buffer loses its tail.
  std::optional<std::string_view> next_line();

  // Whether opening or reading has failed.
  [[nodiscard]] bool failed() const { return failed_; }
  [[nodiscard]] int descriptor() const { return descriptor_; }

 private:
  int descriptor_;
  bool failed_;
  bool in_long_line_ = false;
  std::string_view unread_;
  std::array<char, 2048> buffer_;
};

// Removes the first blank-separated field from `text` and returns it.
std::string_view take_field(std::string_view& text);

// The number that `text` starts with, after any "0x"; 0 if there is none.
std::uint64_t parse_number(std::string_view text, int base);

}  // namespace weft::base
