#include "gc/observe/heap_sampler.hpp"

#include <cmath>

#include "base/sampling.hpp"

namespace weft::gc {

void HeapSampler::draw_distance() {
  rate_ = heap_sample_rate;
  const double distance = -std::log(base::random_fraction()) * static_cast<double>(rate_);
  distance_ = rate_ == 0 ? SIZE_MAX : rate_ == 1 ? 0 : static_cast<std::size_t>(std::min(distance, 0x1p62));
}

// The offset of the first chosen byte among the next `bytes`; or, if there is none, at least `bytes`. Distances have no
// memory, so a new one may start anywhere.
std::size_t HeapSampler::first_chosen(std::size_t bytes) {
  if (rate_ != heap_sample_rate) draw_distance();
  const std::size_t offset = distance_;
  if (!passes_over(bytes)) draw_distance();
  return offset;
}

double HeapSampler::weight_of(std::size_t size) const {
  const auto bytes = static_cast<double>(size);
  return rate_ <= 1 ? bytes : std::round(bytes / -std::expm1(-bytes / static_cast<double>(rate_)));
}

void HeapSampler::cut(std::size_t span_class, detail::Run& run) {
  const std::size_t bytes = run.end - run.next;
  const std::size_t offset = first_chosen(bytes);
  if (offset >= bytes) return;
  const std::size_t size = detail::class_size(span_class % detail::kSizeClasses);
  const std::size_t before = offset / size * size;
  cuts_[span_class] = {static_cast<std::uint32_t>(bytes - before), static_cast<float>(weight_of(size))};
  run.end = run.next + before;
}

}  // namespace weft::gc
