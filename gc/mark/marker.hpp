// One mutator's grey objects, and the loop that scans them.
//
// A grey object is on some marker's private stack or on its shelf, from which any marker may take. Nothing here
// allocates from malloc or blocks, since a goroutine stopped by a signal scans its own stack in the handler.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "gc/heap/arena.hpp"
#include "gc/mark/shelf.hpp"

namespace weft::gc {

class Inquiry;

class Marker {
 public:
  struct Tally {
    std::size_t scanned = 0;  // bytes, the roots among them
    std::size_t roots = 0;
    std::size_t stacks = 0;  // the part of the roots that is goroutines
    std::size_t marked = 0;
  };

  // The inquiry that every marker reports to, if any. Changes only in a pause.
  static inline constinit Inquiry* inquiry = nullptr;

  // Greys the object that `word`, which was read from `slot`, points into, if there is one and it is white.
  void shade(const std::uintptr_t* slot, std::uintptr_t word);
  // Shades one registered root.
  void scan_root(const std::uintptr_t* slot);
  // Shades every word of a part of a goroutine.
  void scan_stack(const void* begin, const void* end);
  // Shades every word of an object, without marking the object itself.
  void scan_contents(std::uintptr_t object, std::size_t size);
  // Queues a root for Host::scan_deferred(). It must be aligned.
  void defer(void* root) { push(reinterpret_cast<std::uintptr_t>(root) | kDeferred); }

  // Scans until the private stack is empty or about `budget` bytes are done.
  void drain(std::size_t budget);
  // Fills an empty private stack from a shelf, this marker's first. False if they are all bare.
  bool refill();
  // Moves the `count` oldest grey objects, which tend to lead to the most, to the shelf.
  void shelve(std::size_t count);
  void shelve_all() { shelve(size_); }

  [[nodiscard]] std::size_t grey_count() const { return size_; }
  [[nodiscard]] const Tally& tally() const { return tally_; }
  Tally take_tally() { return std::exchange(tally_, {}); }
  Shelf& shelf() { return shelf_; }

 private:
  static constexpr std::uintptr_t kDeferred = 1;
  static constexpr std::size_t kCapacity = 2048;

  void push(std::uintptr_t grey) {
    if (size_ == kCapacity) [[unlikely]]
      shelve(kCapacity / 2);
    stack_[size_++] = grey;
  }
  void visit(const std::uintptr_t* slot, std::uintptr_t word);
  void scan_words(const std::uintptr_t* begin, const std::uintptr_t* end);
  void scan_grey(std::uintptr_t grey);
  void scan_piece(std::uintptr_t grey);  // of a large or typed object
  void scan_span(std::uintptr_t object, const Page& page);

  std::size_t size_ = 0;
  // The cache lines that the last object led to within its span, negative if they lay below it. The next is likely to
  // have been built in the same way, so as many are fetched with it.
  std::ptrdiff_t spread_ = 0;
  Tally tally_;
  std::array<std::uintptr_t, kCapacity> stack_;
  std::array<std::uint16_t, 4096> nearby_;                             // as many as a span has slots
  std::array<std::uint16_t, kMostSpanBytes / sizeof(void*)> outward_;  // words that point out of the span
  Shelf shelf_;
};

}  // namespace weft::gc
