#pragma once

#include <atomic>

namespace weft::capi {

// A descriptor that is readable from ring() until silence(). Whoever rings has made its news visible first, and whoever
// silences looks for news afterwards; the flag is sequentially consistent, so none is missed.
class Bell {
 public:
  Bell();  // Throws std::system_error.
  ~Bell();
  Bell(const Bell&) = delete;
  Bell& operator=(const Bell&) = delete;

  [[nodiscard]] int descriptor() const { return descriptor_; }
  void ring();
  void silence();

 private:
  int descriptor_;
  std::atomic<bool> is_rung_{false};  // spares all but the first ring a system call
};

}  // namespace weft::capi
