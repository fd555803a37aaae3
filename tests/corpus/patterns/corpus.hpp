// Small programs with known bugs. Each function is a pair of twins: it leaks unless `fixed` is true, and what depends
// on `fixed` is the whole of the repair.
#pragma once

#include <chrono>
#include <cstddef>
#include <mutex>
#include <shared_mutex>
#include <stdexcept>
#include <utility>
#include <weft/weft.hpp>

namespace weft::corpus {

using namespace std::chrono_literals;

struct Verdict {
  std::size_t leaked = 0;
  std::size_t suspects = 0;
};

bool add_program(const char* name, void (*body)(bool fixed), Verdict verdict) noexcept;
bool add_scenario(const char* name, void (*body)()) noexcept;

// The arguments after the name initialise the Verdict on the twin that leaks.
#define PROGRAM(name, ...)                                           \
  void name(bool fixed);                                             \
  const bool name##_added = add_program(#name, name, {__VA_ARGS__}); \
  void name(bool fixed)

// One that makes its own checks, in a process of its own.
#define SCENARIO(name)                                 \
  void name();                                         \
  const bool name##_added = add_scenario(#name, name); \
  void name()

// Long enough for a loaded machine. A check that finds only proofs, or nothing, returns at once.
inline const LeakOptions kPatient{.patience = 20s};

// Calls a function when the scope ends.
template <class F>
class Defer {
 public:
  explicit Defer(F action) : action_(std::move(action)) {}
  ~Defer() { action_(); }  // NOLINT(bugprone-exception-escape): fatal, as it should be
  Defer(const Defer&) = delete;
  Defer& operator=(const Defer&) = delete;

 private:
  F action_;
};

// Work that takes until the scope has ended, so that a timeout in that scope always comes first.
class SlowWork {
 public:
  SlowWork() = default;
  ~SlowWork() { over_.close(); }  // NOLINT(bugprone-exception-escape): it is closed only here
  SlowWork(const SlowWork&) = delete;
  SlowWork& operator=(const SlowWork&) = delete;

  [[nodiscard]] Receiver<int> result() const { return over_; }

 private:
  Chan<int> over_;
};

// Returns once all of a group's members have called it.
inline void meet(WaitGroup& group) {
  group.done();
  group.wait();
}

// Returns once a writer is waiting for a lock that is held for reading. Only from a goroutine that does not hold it.
inline void await_writer(RWMutex& lock) {
  for (; lock.try_lock_shared(); yield()) lock.unlock_shared();
}

inline void fail() { throw std::runtime_error("failed"); }

// Calls `body` as a server would a handler.
inline void recover(FunctionRef<void()> body) {
  try {
    body();
  } catch (const std::runtime_error&) {
    return;
  }
}

}  // namespace weft::corpus
