#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <thread>
#include <weft/weft.hpp>

#include "gc/cycle/destructors.hpp"
#include "gc/cycle/state.hpp"
#include "rt/goroutine/registry.hpp"
#include "tests/shake/shaken.hpp"
#include "tests/support/procs.hpp"

namespace weft::test {

// Counts the instances that exist, and shows when one is used after its destructor.
class Tracked {
 public:
  static inline std::atomic<int> alive = 0;

  Tracked(int value = 0) : value_(value) { ++alive; }
  Tracked(const Tracked& other) : Tracked(other.value_) {}
  Tracked& operator=(const Tracked&) = default;
  ~Tracked() {
    *static_cast<volatile int*>(&value_) = kDestroyed;
    --alive;
  }

  [[nodiscard]] int value() const { return value_; }
  [[nodiscard]] bool is_intact() const { return value_ != kDestroyed; }
  bool operator==(const Tracked&) const = default;

 private:
  static constexpr int kDestroyed = -0xdead;
  int value_;
};

// A collection that frees all the garbage, since no goroutine that runs destructors is about or due. If a signal
// stopped one, its registers would be roots, and the vector registers hold whatever addresses its thread last copied.
inline void collect_alone() {
  const auto is_helper = [](const rt::Goroutine& one) { return one.status != rt::Status::kDead && one.is_system; };
  while (gc::state.phase != gc::Phase::kIdle || gc::destructors_started() != gc::destructors_queued() ||
         std::ranges::any_of(rt::all_goroutines(), is_helper))
    sleep(std::chrono::microseconds(100));
  collect();
}

// The Tracked objects that survive a collection. Storage may wait a cycle for the destructors that can reach it.
inline int survivors() {
  collect_alone();
  collect_alone();
  return Tracked::alive;
}

// Collects without rest for as long as it exists.
class Collecting {
 public:
  Collecting() = default;
  Collecting(const Collecting&) = delete;
  Collecting& operator=(const Collecting&) = delete;

  // Whether `cycles` have ended since it was made. The shaken build starts cycles by itself, and there collect() can
  // wait a minute for destructors, since beside busy threads nearly every step of their goroutine is shaken.
  [[nodiscard]] bool has_done(int cycles) const { return cycles_ >= cycles || is_shaken(); }

 private:
  std::atomic<int> cycles_ = 0;
  std::jthread thread_{[this](const std::stop_token& stop) {
    for (; !stop.stop_requested(); ++cycles_) collect();
  }};
};

// Calls `body` in a goroutine or on this thread, where nothing but Ptrs keeps objects alive.
inline void call(bool in_goroutine, detail::FunctionRef<void()> body) { in_goroutine ? run(body) : body(); }

}  // namespace weft::test
