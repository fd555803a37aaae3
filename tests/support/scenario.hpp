// For a test's child program that runs one of many scenarios, named by its first argument.
#pragma once

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <initializer_list>
#include <string_view>
#include <utility>
#include <weft/weft.hpp>

namespace weft::test {

using Scenario = std::pair<std::string_view, void (*)()>;

inline int run_scenario(int argc, char** argv, std::initializer_list<Scenario> scenarios) {
  for (const auto& [name, body] : scenarios) {
    if (argc < 2 || name != argv[1]) continue;
    body();
    return 0;
  }
  static_cast<void>(std::fputs("no such scenario\n", stderr));
  return 64;
}

// Safe on any thread.
inline void expect(bool holds, int line = __builtin_LINE()) {
  if (holds) return;
  static_cast<void>(std::fprintf(stderr, "the expectation on line %d failed\n", line));
  _exit(1);
}

// Safe in signal handlers.
inline void say(std::string_view text) { expect(write(STDOUT_FILENO, text.data(), text.size()) >= 0); }

// Makes no call, so only a signal can stop it.
inline void spin_until(const std::atomic<bool>& flag) {
  while (!flag.load(std::memory_order_relaxed)) {
  }
}

inline void sleep_until(FunctionRef<bool()> condition) {
  while (!condition()) sleep(std::chrono::milliseconds(1));
}

// Calls `body` in `count` goroutines, each with its number, and waits for them.
inline void in_goroutines(int count, FunctionRef<void(int)> body) {
  WaitGroup all;
  for (int i = 0; i < count; ++i) all.go([body, i] { body(i); });
  all.wait();
}

// Calls `step` over and over in other goroutines, for as long as it exists.
class Background {
 public:
  Background(int count, void (*step)()) {
    for (int i = 0; i < count; ++i) {
      all_.go([this, step] {
        while (!is_over_) step();
      });
    }
  }
  ~Background() {
    is_over_ = true;
    all_.wait();
  }
  Background(const Background&) = delete;
  Background& operator=(const Background&) = delete;

 private:
  std::atomic<bool> is_over_{false};
  WaitGroup all_;
};

}  // namespace weft::test
