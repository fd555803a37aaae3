// Runs a test's actors as goroutines, as plain threads or inside blocking(), and lets the test wait until they block.
#pragma once

#include <atomic>
#include <functional>
#include <random>
#include <thread>
#include <vector>

#include "tests/support/procs.hpp"

namespace weft::test {

// Runs `body(index, random)` `count` times at once, in each of the three ways by turns, and waits for them all.
void run_actors(int count, const std::function<void(int, std::mt19937&)>& body);

// Now and then, lets others run.
void dawdle(std::mt19937& random);

// One goroutine, which is waited for when this goes.
class Actor {
 public:
  explicit Actor(std::function<void()> body);
  ~Actor() { join(); }
  Actor(const Actor&) = delete;
  Actor& operator=(const Actor&) = delete;

  // Waits until it has parked or finished, and returns its wait reason or "finished".
  [[nodiscard]] std::string settle() const;
  // Once it has parked: whom it waits for, as "reader 17" and so on.
  [[nodiscard]] std::vector<std::string> blockers() const;
  // As blockers() would name it.
  [[nodiscard]] std::string as(const std::string& role) const;
  void join() { finished_.wait(); }

 private:
  std::atomic<std::uint64_t> id_{0};
  std::atomic<bool> is_finished_{false};
  WaitGroup finished_;
};

// The message of the Panic that `body` throws, or nothing.
std::string panic_of(const std::function<void()>& body);

}  // namespace weft::test
