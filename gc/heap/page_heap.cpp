#include "gc/heap/page_heap.hpp"

#include <algorithm>
#include <bit>
#include <mutex>
#include <span>
#include <utility>

namespace weft::gc {
namespace {

constexpr std::size_t kHugePages = base::kHugePage / kPageSize;
constexpr std::size_t kCommitPages = 8 * kHugePages;
constexpr std::size_t kPrefaultPages = 16;

// Sets `count` bits from `first` on to `value`, and returns how many changed.
std::size_t assign(std::span<std::uint64_t> bits, std::size_t first, std::size_t count, bool value) {
  std::size_t changed = 0;
  for (const std::size_t end = first + count; first < end;) {
    const std::size_t width = std::min(64 - first % 64, end - first);
    const std::uint64_t mask = ~std::uint64_t{0} >> (64 - width) << (first % 64);
    const std::uint64_t flips = (value ? ~bits[first / 64] : bits[first / 64]) & mask;
    bits[first / 64] ^= flips;
    changed += static_cast<std::size_t>(std::popcount(flips));
    first += width;
  }
  return changed;
}

// The first bit in [from, limit) that equals `value`, or else `limit`.
std::size_t find(std::span<const std::uint64_t> bits, std::size_t from, std::size_t limit, bool value) {
  for (; from < limit; from = from / 64 * 64 + 64) {
    const std::uint64_t word = (value ? bits[from / 64] : ~bits[from / 64]) >> (from % 64);
    if (word != 0) return std::min(limit, from + static_cast<std::size_t>(std::countr_zero(word)));
  }
  return limit;
}

}  // namespace

// The lowest place for `pages`, which may reach past what is committed.
std::size_t PageHeap::find_free(std::size_t pages) {
  const std::size_t limit = committed_pages_;
  std::size_t first = hints_[std::min(pages, kHints)];
  for (;;) {
    first = find(used_, first, limit, false);
    const std::size_t end = std::min(limit, first + pages);
    const std::size_t obstacle = find(used_, first, end, true);
    if (obstacle == end) break;
    first = obstacle;
  }
  if (pages <= kHints) hints_[pages] = first;
  return first;
}

bool PageHeap::commit_through(std::size_t page) {
  const std::size_t committed = committed_pages_;
  if (page <= committed) return true;
  const std::size_t wanted = base::round_up(page, kCommitPages);
  if (wanted * kPageSize > part_.size || !commit_heap(range_of(committed, wanted - committed))) return false;
  const std::size_t filled = committed - std::min(committed, kCommitPages);
  base::allow_huge_pages(range_of(filled, page / kHugePages * kHugePages - filled));
  used_.resize(wanted / 64);
  dirty_.resize(wanted / 64);
  committed_pages_ = wanted;
  return true;
}

// Under `ulimit -v`, the other part of the heap or the rest of the process may need the addresses.
void PageHeap::unmap_clean_top() {
  const std::size_t committed = committed_pages_;
  std::size_t kept = committed;
  const auto has_any = [&](const Bitmap& bits) { return find(bits, kept - kCommitPages, kept, true) != kept; };
  while (kept > 0 && !has_any(dirty_) && !has_any(used_)) kept -= kCommitPages;
  base::unreserve(range_of(kept, committed - kept));
  committed_pages_ = kept;
  for (std::size_t& hint : hints_) hint = std::min(hint, kept);
  frontier_ = std::min(frontier_, kept);
  prefaulted_pages_ = std::min<std::size_t>(prefaulted_pages_, kept - frontier_);
}

PageHeap::Pages PageHeap::allocate(std::size_t bytes) {
  const std::size_t pages = bytes / kPageSize;
  std::unique_lock lock(lock_);
  const std::size_t first = find_free(pages);
  if (!commit_through(first + pages)) return {};
  assign(used_, first, pages, true);
  const std::size_t clean = assign(dirty_, first, pages, true);
  dirty_pages_ += clean;
  spare_pages_ -= pages - clean;
  least_spare_pages_ = std::min<std::size_t>(least_spare_pages_, spare_pages_);
  const bool is_prefaulted = first >= frontier_ && first + pages <= frontier_ + prefaulted_pages_;
  if (first + pages > frontier_) {
    prefaulted_pages_ -= std::min<std::size_t>(prefaulted_pages_, first + pages - frontier_);
    frontier_ = first + pages;
    if (prefaulted_pages_ < lead() / 2) wants_prefault_ = true;
  }
  lock.unlock();
  // One call costs less than a fault for each page. A large object may never be touched.
  if (clean != 0 && !is_prefaulted && bytes <= kMostSpanBytes) base::populate(range_of(first, pages));
  return {range_of(first, pages), clean == pages};
}

// Nothing while the heap is small, and never more than a small part of it.
std::size_t PageHeap::lead() const { return frontier_ < 4 * kHugePages ? 0 : std::min(frontier_ / 16, kHugePages); }

Range PageHeap::take_pages_to_prefault() {
  const std::lock_guard lock(lock_);
  const std::size_t first = frontier_ + prefaulted_pages_;
  wants_prefault_ = prefaulted_pages_ < lead() && commit_through(first + kPrefaultPages);
  if (!wants_prefault_) return {};
  prefaulted_pages_ += kPrefaultPages;
  return range_of(first, kPrefaultPages);
}

void PageHeap::mark_free(std::size_t first, std::size_t pages) {
  assign(used_, first, pages, false);
  for (std::size_t n = 1; n <= kHints; ++n) hints_[n] = std::min(hints_[n], first - std::min(first, n - 1));
}

void PageHeap::free(Range range) {
  const std::lock_guard lock(lock_);
  mark_free((range.base - part_.base) / kPageSize, range.size / kPageSize);
  spare_pages_ += range.size / kPageSize;
}

std::size_t PageHeap::release(std::size_t most) {
  std::unique_lock lock(lock_);
  // The kernel's pages may be larger than ours, and only whole ones can go.
  const std::size_t step = std::max<std::size_t>(1, base::os_page_size() / kPageSize);
  const auto is_spare = [&](std::size_t first) {
    return find(used_, first, first + step, true) == first + step &&
           find(dirty_, first, first + step, true) < first + step;
  };
  std::size_t end = committed_pages_;
  while (end > 0 && !is_spare(end - step)) {
    end -= end % 64 == 0 && (dirty_[end / 64 - 1] & ~used_[end / 64 - 1]) == 0 ? 64 : step;
  }
  std::size_t first = end;
  while (first > 0 && (end - first) * kPageSize < most && is_spare(first - step)) first -= step;
  if (first == end) return 0;

  // The pages count as used while the kernel works, so that the lock need not be held.
  const std::size_t pages = end - first;
  assign(used_, first, pages, true);
  lock.unlock();
  const bool released = base::release(range_of(first, pages));
  lock.lock();
  mark_free(first, pages);
  if (!released) return 0;
  const std::size_t cleaned = assign(dirty_, first, pages, false);
  if (end >= frontier_) {
    base::release(range_of(end, std::max(end, frontier_ + prefaulted_pages_) - end));
    frontier_ = first;
    prefaulted_pages_ = 0;
  }
  dirty_pages_ -= cleaned;
  spare_pages_ -= cleaned;
  least_spare_pages_ = std::min<std::size_t>(least_spare_pages_, spare_pages_);
  if (!arena.is_reserved) unmap_clean_top();
  return pages * kPageSize;
}

std::size_t PageHeap::take_unneeded_bytes() {
  const std::lock_guard lock(lock_);
  return std::exchange(least_spare_pages_, spare_pages_) * kPageSize;
}

}  // namespace weft::gc
