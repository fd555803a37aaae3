#include "rt/sync/reader_index.hpp"

#include <algorithm>
#include <array>
#include <mutex>

namespace weft::rt {
namespace {

// Nothing says when a lock is gone, so the oldest make room. Readers take no lock: the threads that write may be
// frozen. Sequentially consistent, so a reader that finds the same goroutine on both sides of `lock` has a true pair.
struct Abandoned {
  std::atomic<std::uint64_t> goroutine;
  std::atomic<Serial> lock;
};
constinit std::array<Abandoned, 4096> abandoned{};
constinit std::size_t abandoned_count = 0;
constinit base::SpinLock abandoned_lock;

}  // namespace

void note_abandoned(Serial lock, std::uint64_t goroutine) {
  const std::lock_guard guard(abandoned_lock);
  Abandoned& entry = abandoned[abandoned_count++ % abandoned.size()];
  entry.goroutine = 0;
  entry.lock = lock;
  entry.goroutine = goroutine;
}

void ReaderIndex::build() const {
  for (Goroutine& goroutine : all_goroutines()) {
    // The record may pass to another goroutine at any time.
    const auto id = [&] { return __atomic_load_n(&goroutine.id, __ATOMIC_ACQUIRE); };
    const std::uint64_t before = id();
    goroutine.read_locks.for_each_shown([&](Serial lock) {
      if (id() == before) readers_.emplace_back(lock, before);
    });
  }
  for (const Abandoned& entry : abandoned) {
    const std::uint64_t goroutine = entry.goroutine;
    const Serial lock = entry.lock;
    if (goroutine != 0 && entry.goroutine == goroutine) readers_.emplace_back(lock, goroutine);
  }
  std::sort(readers_.begin(), readers_.end());
  readers_.erase(std::unique(readers_.begin(), readers_.end()), readers_.end());
}

void ReaderIndex::for_each_reader(Serial lock, FunctionRef<void(std::uint64_t)> visit) const {
  if (!std::exchange(is_built_, true)) build();
  auto reader = std::lower_bound(readers_.begin(), readers_.end(), std::pair<Serial, std::uint64_t>(lock, 0));
  for (; reader != readers_.end() && reader->first == lock; ++reader) visit(reader->second);
}

}  // namespace weft::rt
