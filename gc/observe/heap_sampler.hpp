// Chooses the allocations that the heap profile records, at no cost to the inline path.
//
// Every byte that a P may allocate has the same small chance of being chosen. When a fresh run holds a chosen byte, the
// run is cut short just before that object, so whoever allocates it comes to the slow path. An object's chance thus
// depends on its size alone: not on its place in the run, nor on how much of the run is ever used.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "base/spin.hpp"
#include "gc/heap/span.hpp"

namespace weft::gc {

// The mean distance between chosen bytes. Zero chooses none.
inline constinit base::Relaxed<std::int64_t> heap_sample_rate{512 * base::kKiB};

// One mutator's. A weight is the number of bytes that a chosen object stands for, and 0 for any other.
class HeapSampler {
 public:
  // For a run of which no byte has been offered before.
  void offer(std::size_t span_class, detail::Run& run) {
    if (!passes_over(run.end - run.next)) [[unlikely]]
      cut(span_class, run);
  }
  // For a large object. Returns its weight.
  double offer(std::size_t bytes) { return !passes_over(bytes) && first_chosen(bytes) < bytes ? weight_of(bytes) : 0; }

  [[nodiscard]] bool is_cut(std::size_t span_class) const { return cuts_[span_class].bytes != 0; }
  // Gives the run back its true end. Returns the weight of the object at the cut.
  double mend(std::size_t span_class, detail::Run& run) {
    const Cut cut = std::exchange(cuts_[span_class], {});
    run.end += cut.bytes;
    return cut.weight;
  }

 private:
  struct Cut {
    std::uint32_t bytes = 0;
    float weight = 0;
  };

  bool passes_over(std::size_t bytes) {
    if (bytes > distance_ || rate_ != heap_sample_rate) return false;
    distance_ -= bytes;
    return true;
  }
  std::size_t first_chosen(std::size_t bytes);
  void cut(std::size_t span_class, detail::Run& run);
  void draw_distance();
  [[nodiscard]] double weight_of(std::size_t size) const;

  std::size_t distance_ = 0;  // to the next chosen byte
  std::int64_t rate_ = -1;    // by which that was drawn
  std::array<Cut, kSpanClasses> cuts_{};
};

}  // namespace weft::gc
