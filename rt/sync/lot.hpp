// Queues of waiters, found by the address that they wait on, as the kernel's futexes are.
//
// A sync object keeps no queue or lock of its own, so it can be one word, and a waker need not touch it after the
// atomic step that releases it: by then a waiter may have destroyed it. A late waker may therefore meet the waiters of
// a new object at the same address. Queues are told apart by their reason too, and such waiters must check again.
#pragma once

#include <cstdint>

#include "rt/sync/wait.hpp"

namespace weft::rt {

struct LotBucket;

// Locks one queue for as long as it exists, in a critical section. Those that it has released are woken afterwards.
// Lots do not nest, but for one case: any other may be locked inside a Cond's.
class Lot {
 public:
  Lot(const void* address, WaitReason reason);
  ~Lot();
  Lot(const Lot&) = delete;
  Lot& operator=(const Lot&) = delete;

  struct Options {
    void* value = nullptr;  // for wakers to read
    base::Nanos deadline = base::kNever;
    bool at_front = false;
    Waiter** queued_as = nullptr;  // is set to the waiter, for release()
  };

  // Joins the queue, unlocks it and blocks. Returns a Wait::Result, or what the waker passed. The Lot is then spent.
  std::uint8_t wait(const Options& options);
  std::uint8_t wait() { return wait({}); }

  [[nodiscard]] Waiter* front() const;
  // Takes a waiter, which must be on the queue, off it. False if its deadline had come already.
  bool release(Waiter& waiter, std::uint8_t result = Wait::kWoken);
  bool release_front(std::uint8_t result = Wait::kWoken) { return release(*front(), result); }
  // Takes a waiter off as release() does, but does not wake it. Its wait() throws.
  bool evict(Waiter& waiter);
  void release_all(std::uint8_t result = Wait::kWoken);

 private:
  void unlock();
  void join_backlog(Waiter& waiter);
  void settle_backlog(Waiter& leaver);

  Wakeups wakeups_;
  const void* address_;
  WaitReason reason_;
  LotBucket* bucket_;      // null once unlocked
  base::Nanos blame_ = 0;  // for the mutex profile: the waiting that the caller has caused
};

}  // namespace weft::rt
