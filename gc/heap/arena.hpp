// The one reservation that holds all managed memory:
//
//     | data objects | scanned objects | goroutines and their stacks |
//     |<----------- heap ------------>|
//                    |<------- detail::scanned_window -------------->|
//
// The three parts are the same size. A Ptr tells by one test whether the collector will see the place where it lives,
// and the marker by one test whether a word can point to an object.
//
// `ulimit -v` counts reserved addresses too, so under it the arena is only chosen, and mapped as it is used. Whichever
// part needs the room then gets it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <weft/gc/allocate.hpp>

#include "base/pages.hpp"

namespace weft::gc {

using base::Range;
using detail::Kind;

inline constexpr std::size_t kPageShift = 13;
inline constexpr std::size_t kPageSize = std::size_t{1} << kPageShift;
static_assert(kPageSize == detail::kMaxAlignment);
inline constexpr std::size_t kMostSpanBytes = 16 * kPageSize;  // of small objects

struct Span;

// All that the marker needs to turn an address into an object, in one load.
struct Page {
  Span* span;           // null while the page is free; stored last, with release
  std::uint32_t magic;  // offset * magic >> 32 is the slot's index; 0 in a large object
  std::uint16_t words;  // in each slot; 0 in a large object
  std::uint8_t index;   // of this page in its span; 0 in a large object
  std::uint8_t count;   // of pages in its span; likewise, and in a typed span, so that one test finds both
};

struct Arena {
  Range whole;
  Range heap;
  Range data;
  Range scanned;
  Range stacks;  // the host's to carve up
  bool is_reserved = false;
  Page* pages = nullptr;  // one for each page of the heap; all readable, and writable where the heap is committed

  [[nodiscard]] Page& page(std::uintptr_t address) const { return pages[(address - heap.base) >> kPageShift]; }
};

// Constant once reserve_arena() has returned.
inline constinit Arena arena;

// Does nothing the second time.
void reserve_arena();

// Makes a part of the heap writable, with its page entries. Refuses to take the last of what `ulimit -v` allows, so
// that the program can go on after std::bad_alloc.
[[nodiscard]] bool commit_heap(Range range);

}  // namespace weft::gc
