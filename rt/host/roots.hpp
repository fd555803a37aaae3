// Goroutines as roots.
//
// Every goroutine is suspended in a cycle's first pause, and none runs again until it has been scanned, by a marker or
// by the thread that is about to run it. So a running goroutine is always black, and none is ever stopped for a scan.
#pragma once

#include <span>

#include "base/critical.hpp"
#include "base/pages.hpp"
#include "gc/collector.hpp"
#include "rt/goroutine/goroutine.hpp"

namespace weft::rt {

inline bool needs_scan(const Goroutine& goroutine) {
  return gc::epoch.marking && goroutine.scanned_cycle != gc::epoch.cycle;
}

// The part of its stack that a goroutine with this context is using. The caller holds the context.
base::Range used_stack(const Goroutine& goroutine, const void* context);
// That, and all other memory that belongs to the goroutine and may hold pointers.
void each_root_range(const Goroutine& goroutine, const void* context, FunctionRef<void(base::Range)> visit);

// For any goroutine, whether or not it is held.
[[gnu::always_inline]] inline void prefetch_stack(const Goroutine& goroutine) {
  const auto* context = static_cast<const std::byte*>(goroutine.context.load(std::memory_order_relaxed));
  if (context == nullptr || context == kHeld) return;
  for (std::size_t line = 0; line < 10; ++line) __builtin_prefetch(context + line * base::kCacheLine);
}

// Each returns once the goroutine has been scanned in this cycle, by whomever. The first passes over the withheld.
void scan_goroutines(std::span<Goroutine> goroutines, gc::Marker& marker);
void scan_goroutine(Goroutine& goroutine, gc::Marker& marker);
// For the holder of the context.
void scan_before_running(Goroutine& goroutine, const void* context, gc::Marker& marker);

}  // namespace weft::rt
