#include "gc/heap/cache.hpp"

#include <bit>
#include <utility>

#include "gc/heap/heap.hpp"

namespace weft::gc {
namespace {

// Small enough to stay in the first-level cache once zeroed, and for an allocating goroutine to notice a pause, or
// its debt, within a microsecond or two.
constexpr std::size_t kRunBytes = 8 * base::kKiB;

}  // namespace

std::size_t Cache::refill(std::size_t span_class) {
  Span*& span = spans_[span_class];
  detail::Run& run = runs_[span_class];
  run = span != nullptr ? span->claim(kRunBytes) : detail::Run{};
  while (run.next == run.end) {
    span = heap::exchange_span(span_class, span);
    if (span == nullptr) return 0;
    held_[span_class / 64] |= std::uint64_t{1} << (span_class % 64);
    run = span->claim(kRunBytes);
  }
  return run.end - run.next;
}

std::size_t Cache::flush() {
  std::size_t unused = 0;
  for (std::size_t group = 0; group < held_.size(); ++group) {
    for (std::uint64_t& held = held_[group]; held != 0; held &= held - 1) {
      const std::size_t span_class = group * 64 + static_cast<std::size_t>(std::countr_zero(held));
      Span* span = std::exchange(spans_[span_class], nullptr);
      if (span == nullptr) continue;
      sampler_.mend(span_class, runs_[span_class]);
      const detail::Run run = std::exchange(runs_[span_class], {});
      unused += run.end - run.next;
      span->unclaim(run);
      heap::return_span(span);
    }
  }
  return unused;
}

}  // namespace weft::gc
