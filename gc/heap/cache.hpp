#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "gc/heap/span.hpp"
#include "gc/observe/heap_sampler.hpp"

namespace weft::gc {

// One P's spans, and the run that it is bumping through in each.
class Cache {
 public:
  detail::Run* runs() { return runs_.data(); }

  HeapSampler& sampler() { return sampler_; }

  // Replaces an empty run that has not been cut. Returns its size, or 0 if memory has run out.
  std::size_t refill(std::size_t span_class);
  // Gives every span back. Returns the bytes that were claimed but not allocated.
  std::size_t flush();

 private:
  std::array<detail::Run, kSpanClasses> runs_{};
  std::array<Span*, kSpanClasses> spans_{};
  // The classes that may have a span, to keep pauses short.
  std::array<std::uint64_t, (kSpanClasses + 63) / 64> held_{};
  HeapSampler sampler_;
};

}  // namespace weft::gc
