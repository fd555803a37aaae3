#pragma once

#include <sys/types.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <span>

#include "base/os.hpp"
#include "weft/base/function_ref.hpp"

namespace weft::base {

struct FrozenThread {
  enum class State : std::uint8_t {
    kUnanswered,
    kStopped,  // In the handler, with all its registers saved.
    kAsleep,   // It does not take SIGURG, but sleeps in a system call. Only that call's arguments are known.
    kExited,
  };

  pid_t tid = 0;
  State state = State::kUnanswered;
  std::uintptr_t sp = 0;  // Live data may start Interruption::kRedZone bytes below it.
  std::span<const std::uintptr_t> registers{};

 private:
  friend class Freeze;
  bool doubted_ = false;
  std::uint64_t switches_ = 0;
  std::array<std::uintptr_t, 6> arguments_{};
};

// Stops the other threads of the process for as long as it lives, without cutting their calls short. They may hold
// any lock, so the owner must not use malloc or stdio meanwhile. One exists at a time; a second waits its turn.
class Freeze {
 public:
  using Exempt = detail::FunctionRef<bool(pid_t)>;

  // Leaves alone the threads that `exempt` names, which must use no lock either. Gives up when no thread has answered
  // for `patience`.
  explicit Freeze(Exempt exempt, Nanos patience = 50 * kMillisecond);
  ~Freeze();
  Freeze(const Freeze&) = delete;
  Freeze& operator=(const Freeze&) = delete;

  // Whether no thread has run since the constructor returned. A kAsleep thread can wake at any time, so ask again
  // after using the view. False also if /proc is unreadable.
  [[nodiscard]] bool complete() const;

  [[nodiscard]] std::span<const FrozenThread> threads() const { return {threads_, count_}; }

 private:
  enum class Listing : std::uint8_t { kFailed, kChanged, kSame };

  bool stop_all(Exempt exempt, Nanos patience);
  Listing list_threads(Exempt exempt);
  bool add(pid_t tid);
  static void ask(FrozenThread& thread);
  static bool collect_answer(FrozenThread& thread);
  static bool has_woken(const FrozenThread& thread);

  std::scoped_lock<std::mutex> turn_;
  FrozenThread* threads_ = nullptr;
  std::size_t count_ = 0;
  bool all_stopped_ = false;
};

}  // namespace weft::base
