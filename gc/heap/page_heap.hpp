// Hands out runs of pages from one part of the arena, lowest address first, so that the top can go back to the kernel.
//
// Each committed page is used or free, and dirty (written since the kernel last zeroed it) or clean. Used pages are
// dirty. No free run of n pages starts below hints_[n].
//
// The heap grows by small pages. A fault on a huge one takes from 100 µs to, in a virtual machine whose host has taken
// the memory back, 10 ms, and a pause would have to wait for that. Once a stretch has all been handed out, the kernel
// may merge its pages in the background.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "base/metadata.hpp"
#include "base/spin.hpp"
#include "gc/heap/arena.hpp"

namespace weft::gc {

class PageHeap {
 public:
  struct Pages {
    Range range;  // empty on failure
    bool zeroed = false;
  };

  void init(Range part) { part_ = part; }

  Pages allocate(std::size_t bytes);
  void free(Range range);

  // Gives the kernel one stretch of the highest free pages, at most about `most` bytes, and returns its size.
  std::size_t release(std::size_t most);
  // The least that spare_bytes() has been since the last call: memory that nobody needed in that time.
  std::size_t take_unneeded_bytes();

  // Faulting in the pages that a growing heap will need next spares the allocators. It is wanted from when half of the
  // lead is gone until it is whole again. Each range is a few tens of microseconds' worth, or else empty.
  [[nodiscard]] bool wants_prefault() const { return wants_prefault_; }
  Range take_pages_to_prefault();

  [[nodiscard]] std::size_t resident_bytes() const { return (dirty_pages_ + prefaulted_pages_) * kPageSize; }
  [[nodiscard]] std::size_t spare_bytes() const { return spare_pages_ * kPageSize; }  // free, but dirty
  [[nodiscard]] Range committed() const { return {part_.base, committed_pages_ * kPageSize}; }

 private:
  using Bitmap = base::MetadataVector<std::uint64_t>;
  static constexpr std::size_t kHints = 16;

  std::size_t find_free(std::size_t pages);
  bool commit_through(std::size_t page);
  void unmap_clean_top();
  [[nodiscard]] std::size_t lead() const;
  void mark_free(std::size_t first, std::size_t pages);
  [[nodiscard]] Range range_of(std::size_t first, std::size_t pages) const {
    return {part_.base + first * kPageSize, pages * kPageSize};
  }

  Range part_;
  base::SpinLock lock_;
  Bitmap used_;
  Bitmap dirty_;
  std::array<std::size_t, kHints + 1> hints_{};
  std::size_t least_spare_pages_ = 0;
  std::size_t frontier_ = 0;                     // no page from here on is in use
  base::Relaxed<std::size_t> prefaulted_pages_;  // just after that: clean, but faulted in
  base::Relaxed<bool> wants_prefault_;
  base::Relaxed<std::size_t> committed_pages_;
  base::Relaxed<std::size_t> dirty_pages_;
  base::Relaxed<std::size_t> spare_pages_;
};

}  // namespace weft::gc
