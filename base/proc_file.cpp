#include "base/proc_file.hpp"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <utility>

namespace weft::base {

// NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): the buffer is written before it is read
ProcFile::ProcFile(const char* path)
    : descriptor_(static_cast<int>(syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC))),
      failed_(descriptor_ < 0) {}

ProcFile::~ProcFile() {
  if (descriptor_ >= 0) syscall(SYS_close, descriptor_);
}

std::optional<std::string_view> ProcFile::next_line() {
  while (!failed_) {
    if (const std::size_t end = unread_.find('\n'); end != std::string_view::npos) {
      const std::string_view line = unread_.substr(0, end);
      unread_.remove_prefix(end + 1);
      if (!std::exchange(in_long_line_, false)) return line;
    } else if (unread_.size() == buffer_.size()) {
      const std::string_view head = std::exchange(unread_, {});
      if (!std::exchange(in_long_line_, true)) return head;
    } else {
      const std::size_t kept = unread_.size();
      if (kept > 0) std::memmove(buffer_.data(), unread_.data(), kept);
      const long count = syscall(SYS_read, descriptor_, buffer_.data() + kept, buffer_.size() - kept);
      failed_ = count < 0;
      if (count <= 0) break;
      unread_ = {buffer_.data(), kept + static_cast<std::size_t>(count)};
    }
  }
  return std::nullopt;
}

std::string_view take_field(std::string_view& text) {
  constexpr std::string_view kBlanks = " \t";
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  const std::string_view field = text.substr(0, text.find_first_of(kBlanks));
  text.remove_prefix(field.size());
  return field;
}

std::uint64_t parse_number(std::string_view text, int base) {
  if (text.starts_with("0x")) text.remove_prefix(2);
  std::uint64_t value = 0;
  std::from_chars(text.data(), text.data() + text.size(), value, base);
  return value;
}

}  // namespace weft::base
