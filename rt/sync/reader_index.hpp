#pragma once

#include <cstdint>
#include <utility>

#include "base/metadata.hpp"
#include "rt/sync/lane.hpp"

namespace weft::rt {

// Which goroutines, live or exited, hold each read lock, as of the first question. Some may be missing: it knows a
// goroutine's first three, and the last few thousand that were abandoned.
class ReaderIndex {
 public:
  void for_each_reader(Serial lock, FunctionRef<void(std::uint64_t goroutine)> visit) const;

 private:
  void build() const;

  mutable bool is_built_ = false;
  mutable base::MetadataVector<std::pair<Serial, std::uint64_t>> readers_;  // sorted
};

// The goroutine has exited with the lock held for reading.
void note_abandoned(Serial lock, std::uint64_t goroutine);

}  // namespace weft::rt
