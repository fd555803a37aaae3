// Where goroutines' records come from, and how to visit them all. They lie in one array, dead ones among them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/critical.hpp"
#include "rt/goroutine/goroutine.hpp"
#include "rt/goroutine/pool.hpp"

namespace weft::rt {

// One P's share of the bookkeeping. Plain threads have one between them.
struct Nursery {
  std::uint64_t next_id = 0;
  std::uint64_t ids_end = 0;
  // Of users' goroutines. Release and acquire: whoever counts a goroutine's end, and then the starts, counts its start.
  std::atomic<std::uint64_t> started{0};
  std::atomic<std::uint64_t> ended{0};
  Pool::Cache records;
};

// Divides the arena's stack range between records and stacks.
void init_goroutines();

// In critical sections. The record is dead, but has its id. Null if memory has run out.
Goroutine* new_goroutine(bool is_system);
void free_goroutine(Goroutine& goroutine);

// Whether the goroutine `id`, whose record this was, has ended. The record may be another's by now.
inline bool has_ended(const Goroutine& record, std::uint64_t id) {
  return record.status == Status::kDead || __atomic_load_n(&record.id, __ATOMIC_RELAXED) != id;
}

struct GoroutineCounts {
  std::uint64_t started = 0;
  std::uint64_t ended = 0;
};
GoroutineCounts count_goroutines();

// Every record there is so far. While a cycle is marking, or an Inspection exists, their contexts may be taken.
std::span<Goroutine> all_goroutines();

// Keeps the housekeeper from giving back dead goroutines' records, and makes threads take contexts atomically. A thread
// asks any() after the atomic step that dequeues a goroutine, which comes after the goroutine was marked runnable; an
// inspector counts itself and then reads the status. So if it finds one waiting, whoever runs that one will know.
class Inspection {
 public:
  Inspection();
  ~Inspection();
  Inspection(const Inspection&) = delete;
  Inspection& operator=(const Inspection&) = delete;

  static bool any() { return count_ != 0; }
  // Before a switch_to(), which has only a light fence in place of that step. Most programs never make one.
  static void expect_direct_switches() {
    if (!has_direct_switches_) has_direct_switches_ = true;
  }
  // Calls `body` and returns its result if there is no inspection, and lets none begin meanwhile.
  static bool if_none(FunctionRef<bool()> body);

 private:
  alignas(base::kCacheLine) static inline constinit std::atomic<int> count_{0};
  static inline constinit std::atomic<bool> has_direct_switches_{false};
};

// Holds a goroutine still and calls `read`, which is a critical section, with its context: null if it has not run yet.
// Returns false instead if someone else is holding it, or unless it is waiting; in a pause, any live goroutine will do.
bool try_inspect(Goroutine& goroutine, FunctionRef<void(const void* context)> read);

// For the housekeeper: gives back records and stacks that are not needed. Returns when to call it again.
base::Nanos trim_goroutines();

// An estimate of the memory in records and stacks.
std::size_t goroutine_memory();

}  // namespace weft::rt
