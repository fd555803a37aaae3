// The spans of each class, and lazy sweeping.
//
// Every span is in a P's cache, in a sweeper's hands, or on one of its class's lists. Each class has two generations of
// lists. The end of marking makes the current generation the unswept one, and every span must have left that before
// the next cycle swaps the colours. Allocators do the sweeping, a bounded amount at a time.
#pragma once

#include <cstddef>

#include "base/critical.hpp"
#include "gc/heap/page_heap.hpp"
#include "gc/heap/span.hpp"

namespace weft::gc::heap {

void init();

// All of these need a MutatorScope, or a pause.

// Files away `full`, if any, and returns another span of that class. That may prove full too, if a cache gave it back
// just after filling its last hole. Null if memory has run out.
Span* exchange_span(std::size_t span_class, Span* full);
// Files away a swept span that may have free slots.
void return_span(Span* span);
// One black slot, not yet zeroed unless the span says so. Null if memory has run out.
Span* allocate_large(Kind kind, std::size_t bytes);

// Sweeps up to `spans` spans, and returns whether none is left for anyone to take.
bool sweep_some(std::size_t spans);
// Then returns once the spans that others have taken are swept too.
void await_sweepers();

// In the pause that ends marking, with the caches flushed: every span becomes unswept, but stays as it is, for
// each_unswept_span(), until allow_sweeping().
void retire_spans();
void allow_sweeping();
void each_unswept_span(Kind kind, FunctionRef<void(Span&)> visit);

// Every span in address order. Only in a pause.
void each_span(FunctionRef<void(Span&)> visit);

// Calls `visit` with each allocated Object in the span.
template <class Visit>
void each_object(Span& span, Visit visit) {
  for (std::size_t slot = 0; slot < span.slots; ++slot) {
    const Object object{span.address(slot), span.slot_size, &span, span.states() + slot};
    if (object.is_allocated()) visit(object);
  }
}

// For data and for scanned objects.
std::array<PageHeap, 2>& page_heaps();
std::size_t resident_bytes();
std::size_t spare_bytes();

struct ObjectCounts {
  std::uint64_t allocated = 0;  // in the spans that caches have given back
  std::uint64_t freed = 0;      // by sweeping
};
ObjectCounts object_counts();

}  // namespace weft::gc::heap
