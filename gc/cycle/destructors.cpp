#include "gc/cycle/destructors.hpp"

#include <mutex>
#include <utility>

#include "base/metadata.hpp"
#include "gc/cycle/marking.hpp"
#include "gc/heap/heap.hpp"

namespace weft::gc {
namespace {

// An address that no scan takes for one. Lists of these linger in freed memory, and in the vector registers that copied
// them, which are roots of any goroutine that a signal stops on that thread. They would keep the slots' next objects.
class Disguised {
 public:
  explicit Disguised(std::uintptr_t address) : complement_(~address) {}
  [[nodiscard]] Object object() const { return find_slot(~complement_); }

 private:
  std::uintptr_t complement_;
};

using Objects = base::MetadataVector<Disguised>;

constexpr std::uintptr_t kQueued = 1;  // in a trailer

struct Queue {
  base::SpinLock lock;
  Objects objects;
  std::size_t head = 0;
  std::atomic<std::uint64_t> queued{0};
  std::atomic<std::uint64_t> started{0};
  base::Relaxed<std::uint64_t> overdue;  // those with a lower ticket
};
constinit base::Immortal<Queue> queue;

std::uintptr_t& trailer_of(const Object& object) {
  std::size_t offset = object.size - sizeof(void*);
  asm("" : "+r"(offset));  // Or a blocked runner may hold the object's end, which is the next object, in a register.
  return *reinterpret_cast<std::uintptr_t*>(object.address + offset);
}

const detail::Finalizer* finalizer_of(const Object& object) {
  return reinterpret_cast<const detail::Finalizer*>(trailer_of(object) & ~kQueued);
}

void drain(Marker& marker) {
  do {
    marker.drain(SIZE_MAX);
  } while (marker.refill());
}

// Marks the objects and all that they reach, and adds those not queued before to `fresh`.
void keep(const Objects& dead, Marker& marker, Objects& fresh) {
  for (const Disguised one : dead) {
    const Object object = one.object();
    std::uintptr_t& trailer = trailer_of(object);
    if ((trailer & kQueued) == 0) fresh.push_back(one);
    trailer |= kQueued;
    marker.shade(nullptr, object.address);
    drain(marker);
  }
}

// Storage is ready when no other pending destructor reaches it. In a cycle of storage, the first one found goes first.
Objects ready_storage(const Objects& storage, Marker& marker) {
  Objects in_cycles;
  for (const Disguised one : storage) {
    const Object object = one.object();
    if (!object.is_white()) continue;
    marker.scan_contents(object.address, object.size);
    drain(marker);
    if (!object.is_white()) in_cycles.push_back(one);
  }
  Objects ready = std::move(in_cycles);
  for (const Disguised one : storage) {
    if (one.object().is_white()) ready.push_back(one);
  }
  return ready;
}

}  // namespace

bool has_destructor(const Object& object) { return object.span->kind() == Kind::kFinalized && trailer_of(object) != 0; }

bool is_queued(const Object& object) { return has_destructor(object) && (trailer_of(object) & kQueued) != 0; }

std::size_t queue_destructors(Marker& marker) {
  Objects objects;
  Objects storage;
  heap::each_unswept_span(Kind::kFinalized, [&](Span& span) {
    heap::each_object(span, [&](const Object& object) {
      if (!object.is_white() || trailer_of(object) == 0) return;
      const bool waits = finalizer_of(object)->is_storage && (trailer_of(object) & kQueued) == 0;
      (waits ? storage : objects).emplace_back(object.address);
    });
  });
  Objects fresh;
  fresh.reserve(objects.size());
  keep(objects, marker, fresh);
  keep(ready_storage(storage, marker), marker, fresh);

  const std::lock_guard lock(queue->lock);
  const std::size_t count = fresh.size();
  fresh.insert(fresh.begin(), queue->objects.begin() + static_cast<std::ptrdiff_t>(queue->head), queue->objects.end());
  queue->objects = std::move(fresh);
  queue->head = 0;
  queue->queued += count;
  return marker.take_tally().marked;
}

void mark_destructors_overdue() { queue->overdue = queue->queued; }

void wait_for_overdue_destructors() {
  const auto caught_up = [] { return queue->started >= queue->overdue; };
  while (!caught_up() && !host().account().runs_destructors) host().wait(Event::kDestructors, caught_up, base::kNever);
}

bool run_next_destructor(FunctionRef<void(std::uint64_t)> begin) {
  Object object;
  const detail::Finalizer* finalizer = nullptr;
  {
    const MutatorScope mutator;
    // While a cycle finishes there is no barrier, yet queued objects are still being traced. It calls for runners
    // again.
    if (state.phase == Phase::kFinishing) return false;
    std::unique_lock lock(queue->lock);
    if (queue->head == queue->objects.size()) {
      queue->objects = Objects();
      queue->head = 0;
      return false;
    }
    object = queue->objects[queue->head++].object();
    begin(queue->started);
    const bool caught_up = ++queue->started == queue->overdue;
    lock.unlock();
    if (caught_up) host().notify(Event::kDestructors);
    if (epoch.marking) shade(*mutator, nullptr, object.address);
    finalizer = finalizer_of(object);
    trailer_of(object) = 0;
  }
  finalizer->destroy(reinterpret_cast<void*>(object.address), &trailer_of(object));
  asm volatile("" : : "r"(object.address));  // Keeps all of the object, and all that it reaches, to the very end.
  return true;
}

std::uint64_t destructors_queued() { return queue->queued; }

std::uint64_t destructors_started() { return queue->started; }

}  // namespace weft::gc
