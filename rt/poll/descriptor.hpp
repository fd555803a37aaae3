// An open file descriptor, and those who wait to use it.
//
// Turns. Each direction has one turn, which an Operation holds from start to end and hands to the next in line. So
// whole writes do not interleave, and an event has at most one waiter to wake.
//
// Readiness. The descriptor is registered once, edge-triggered. The poller sets `is_ready` and wakes the turn's holder;
// the holder clears it before each system call, and waits only while it is clear, under the seat's lock. So an edge
// is either older than the call, which sees its effect, or it ends the wait. An event too many costs one system call.
//
// Closing. The number goes to the kernel only under a direction's `calling` lock or under a Hold, and only after a look
// at `is_closed`. close() sets that, wakes everyone, passes through both locks and drops the owner's hold; whoever
// drops the last closes the number. So no call can reach a number that has been reused, and close() never depends on
// a waiter's getting to run.
//
// Late events. The kernel knows a descriptor by its number alone, which leads to a Seat that is never freed. A late
// event finds the seat empty, or is one event too many for the next owner.
#pragma once

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdint>
#include <mutex>
#include <weft/base/function_ref.hpp>

#include "rt/sync/wait.hpp"

namespace weft {
class Context;
}

namespace weft::rt {

struct Seat;

// As an error number, beyond the kernel's: the descriptor has been closed.
inline constexpr int kClosedError = 4096;

class Descriptor {
 public:
  enum Direction : std::uint8_t { kRead, kWrite };

  Descriptor() = default;
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  struct Options {
    bool is_fresh = true;  // The kernel has only just given out the number, and closing it will not block.
    bool may_poll = true;
    // Calls go through blocking(), as they do where epoll is not used, but only once it is ready.
    bool may_block = false;
    // Whether to believe Operation::note_drained(), until an unusual event. A short read drains a TCP socket, but not a
    // Unix stream, whose reads also stop where descriptors were passed.
    bool trusts_drains = false;
  };

  // Takes over `number`, and returns 0; or returns an error number, which is EEXIST if another Descriptor has it.
  // close() must be called before this is destroyed.
  int open(int number, Options options);
  // Returns 0 or an error number. A second call does nothing.
  int close();

  [[nodiscard]] bool may_block() const { return may_block_; }
  // Applies to operations under way too.
  void set_deadline(Direction direction, base::Nanos deadline);
  // For when someone else may have changed how the socket reads.
  void distrust_drains() { trusts_drains_ = false; }

  // Keeps the number from being closed, without keeping close() waiting.
  class Hold {
   public:
    explicit Hold(Descriptor& descriptor);
    ~Hold();
    Hold(const Hold&) = delete;
    Hold& operator=(const Hold&) = delete;

    // Negative if the descriptor was closed already.
    [[nodiscard]] int number() const { return held_ != nullptr ? held_->number_ : -1; }

   private:
    Descriptor* held_ = nullptr;
  };

  // What the poller saw.
  struct Events {
    bool readable;
    bool writable;
    bool unusual;  // the end of the stream, an error or urgent data: what a read stops short of
  };
  // In a critical section. Adds the goroutines that can now run to `woken`.
  static void notify(int number, Events events, GoroutineList& woken);

 private:
  friend class Operation;

  // What a waker tells a waiter.
  static constexpr std::uint8_t kGranted = 16, kLookAgain = 17;  // unlike anything that a channel says

  struct Side {
    WaiterQueue line;    // for the turn
    WaiterQueue holder;  // of the turn, waiting for readiness
    base::Relaxed<base::Nanos> deadline = base::kNever;
    bool is_taken = false;
    std::atomic<bool> is_ready{false};
    bool is_drained = false;  // the holder's: the last call left nothing
    base::SpinLock calling;

    void wake_all(Wakeups& wakeups);
  };

  void mark_closed(Wakeups& wakeups);
  int drop_hold();

  // The seat's lock guards the queues and `is_taken`, and every change to a deadline or to `is_closed_`.
  Seat* seat_ = nullptr;
  std::array<Side, 2> sides_;
  int number_ = -1;
  std::atomic<int> holds_{0};
  base::Relaxed<bool> is_closed_ = true;
  base::Relaxed<bool> trusts_drains_;
  bool is_polled_ = false;
  bool may_block_ = false;
  bool is_fresh_ = false;
};

// One read, write, accept or connect, of however many system calls.
class Operation {
 public:
  // `context` may be null.
  Operation(Descriptor& descriptor, Descriptor::Direction direction, const Context* context)
      : descriptor_(descriptor), side_(descriptor.sides_[direction]), context_(context) {}
  ~Operation();
  Operation(const Operation&) = delete;
  Operation& operator=(const Operation&) = delete;

  // Waits for the turn, and makes `call` until it would no longer block. Returns its result, or else one of
  // -kClosedError, -ETIMEDOUT and -ECANCELED. `call` takes the descriptor's number, and returns as raw_call() does.
  // Unless that may block, it runs in a critical section.
  template <class Call>
  [[gnu::always_inline]] long run(Call call) {
    int error = prepare();
    while (error == 0) {
      const long result = descriptor_.may_block_ ? attempt_blocking(call) : attempt(call);
      if (result == -EINTR) continue;
      if (result != -EAGAIN || !descriptor_.is_polled_) return result;
      error = await(Need::kReadiness);
    }
    return -error;
  }

  // Says that the last call left nothing to read, which may spare the next one a call that would block.
  void note_drained() { side_.is_drained = true; }

 private:
  enum class Need : std::uint8_t { kTurn, kReadiness };

  template <class Call>
  [[gnu::always_inline]] long attempt(Call& call) {
    const base::Critical critical;
    const std::lock_guard lock(side_.calling);
    if (descriptor_.is_closed_) return -kClosedError;
    base::shake();
    side_.is_ready.exchange(false);  // A full barrier, or this could erase an edge that comes after the kernel's look.
    return call(descriptor_.number_);
  }
  long attempt_blocking(FunctionRef<long(int)> call);

  // Each of these three returns 0 or an error number.
  int prepare();
  [[nodiscard]] int obstacle() const;
  int await(Need need);

  bool park(Need need);
  bool try_claim(Need need);

  Descriptor& descriptor_;
  Descriptor::Side& side_;
  const Context* context_;
  bool has_turn_ = false;
};

}  // namespace weft::rt
