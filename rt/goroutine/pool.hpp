// Recycles equal pieces of the arena: goroutine records, or stacks of one size.
//
// Pieces are carved from slabs. A free piece is in a P's cache, on the pool's warm list, or, once nobody has needed it
// for a while, on its cold list. A slab whose pieces are all cold is given back whole, page tables included. The lists
// are kept outside the pieces, so that a cold piece is never touched.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "base/metadata.hpp"
#include "base/pages.hpp"
#include "base/spin.hpp"

namespace weft::rt {

// Hands out slabs from one range of the arena, committing it as it goes.
class SlabSource {
 public:
  void init(base::Range range) { range_ = range; }
  // Returns 0 if the range, or the kernel, has no more.
  std::uintptr_t take(std::size_t bytes);
  [[nodiscard]] base::Range used() const { return {range_.base, used_.load(std::memory_order_acquire)}; }

 private:
  base::SpinLock lock_;
  base::Range range_;
  std::size_t committed_ = 0;
  std::atomic<std::size_t> used_{0};  // Release and acquire: whoever sees a slab may read it.
};

// All in critical sections, and not in signal handlers.
class Pool {
 public:
  static constexpr std::size_t kBatch = 64;

  struct Shape {
    SlabSource* source = nullptr;
    std::size_t piece_bytes = 0;
    std::size_t slab_bytes = 0;                                            // for at most kBatch pieces
    void (*prepare)(base::Range slab, std::size_t piece_bytes) = nullptr;  // called, if set, before a slab is used
  };

  struct Cache {
    std::size_t size = 0;
    std::array<std::uintptr_t, 2 * kBatch> pieces;
  };

  void init(const Shape& shape) {
    shape_ = shape;
    batch_ = shape.slab_bytes / shape.piece_bytes;
  }

  // Returns 0 if memory has run out.
  std::uintptr_t take(Cache& cache) { return cache.size != 0 || refill(cache) ? cache.pieces[--cache.size] : 0; }
  // The piece stays in the cache until the next call, so the caller may be running on it.
  void give(Cache& cache, std::uintptr_t piece) {
    if (cache.size >= 2 * batch_) [[unlikely]]
      spill(cache);
    cache.pieces[cache.size++] = piece;
  }

  // Starts a period: the pieces that were not needed in the last one are to be released.
  void age();
  // Releases some of those, and returns whether there were any.
  bool release_some();

  // In use or warm.
  [[nodiscard]] std::size_t resident_pieces() const { return resident_pieces_; }

 private:
  using Pieces = base::MetadataVector<std::uintptr_t>;

  bool refill(Cache& cache);
  void spill(Cache& cache);

  Shape shape_;
  std::size_t batch_ = 0;  // the pieces in a slab
  base::SpinLock lock_;
  Pieces warm_;
  Pieces cold_;
  Pieces spare_slabs_;
  Pieces all_slabs_;  // in address order
  Pieces unneeded_;   // in address order; the housekeeper's
  std::size_t least_warm_ = 0;
  base::Relaxed<std::size_t> resident_pieces_;
};

}  // namespace weft::rt
