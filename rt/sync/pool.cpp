// Each lane has a store, with a stack of objects for each pool in each of two generations. Its lock is its own P's
// nearly always: others come only when theirs is empty.
//
// The stores are roots, which each cycle ages and scans once. An object that is put after that came from the snapshot,
// and one that is taken while marking is shaded, since its store may not have been scanned yet.
#include "rt/sync/pool.hpp"

#include <array>
#include <mutex>
#include <weft/rt/sync/pool.hpp>

#include "base/metadata.hpp"
#include "base/tools/race.hpp"
#include "base/wiped_vector.hpp"
#include "gc/cycle/marking.hpp"
#include "rt/sync/lane.hpp"

namespace weft::rt {
namespace {

using Stack = base::WipedVector<std::uintptr_t>;
using Generation = base::MetadataMap<Serial, Stack>;

// For critical sections.
class alignas(base::kCacheLine) Store {
 public:
  void push(Serial pool, std::uintptr_t object) {
    const std::lock_guard lock(lock_);
    if (young_ == nullptr) young_ = base::new_metadata<Generation>();
    (*young_)[pool].push_back(object);
    size_ += 1;
  }

  // Zero if there is none.
  std::uintptr_t pop(Serial pool) {
    if (size_ == 0) return 0;
    const std::lock_guard lock(lock_);
    for (Generation* generation : {young_, old_}) {
      if (generation == nullptr) continue;
      const auto found = generation->find(pool);
      if (found == generation->end() || found->second.empty()) continue;
      const std::uintptr_t object = found->second.back();
      found->second.pop_back();
      size_ -= 1;
      return object;
    }
    return 0;
  }

  void age(gc::Marker& marker) {
    const std::lock_guard lock(lock_);
    base::delete_metadata(std::exchange(old_, std::exchange(young_, nullptr)));
    size_ = 0;
    if (old_ == nullptr) return;
    for (const auto& [pool, stack] : *old_) {
      size_ += stack.size();
      for (const std::uintptr_t& object : stack) marker.scan_root(&object);
    }
  }

 private:
  base::SpinLock lock_;
  base::Relaxed<std::size_t> size_;
  Generation* young_ = nullptr;
  Generation* old_ = nullptr;
};

constinit std::array<Store, kMaxLanes> stores;

std::uintptr_t pop_anywhere(Serial pool) {
  const std::size_t own = current_lane();
  std::uintptr_t object = stores[own].pop(pool);
  if (object != 0) return object;
  const std::size_t lanes = lane_count();
  for (std::size_t step = 1; step < lanes && object == 0; ++step) object = stores[(own + step) % lanes].pop(pool);
  return object;
}

}  // namespace

void age_pools(gc::Marker& marker) {
  for (Store& store : std::span(stores.data(), lane_count())) store.age(marker);
}

}  // namespace weft::rt

namespace weft::detail {

void PoolName::put(const void* object) noexcept {
  base::race::release(object);
  const base::race::Unwatched unwatched;
  const base::Critical critical;
  rt::stores[rt::current_lane()].push(rt::serial_in(serial_), reinterpret_cast<std::uintptr_t>(object));
}

void PoolName::take(Slot& result) noexcept {
  // With no serial nothing has been put, and the collector may not even have started.
  const rt::Serial pool = serial_.load(std::memory_order_relaxed);
  if (pool == 0) return;
  const gc::MutatorScope no_pause;
  const std::uintptr_t object = rt::pop_anywhere(pool);
  if (object != 0 && gc::epoch.marking) gc::shade(*no_pause, nullptr, object);
  result.fill(object);
  if (object != 0) base::race::acquire(reinterpret_cast<const void*>(object));
}

}  // namespace weft::detail
