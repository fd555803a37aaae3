// A present page can be read: truncating a file unmaps its pages. Any other page is probed through the kernel first,
// since a guard region looks like a swapped page and a shared page may lie past the end of its file.
#include "base/touched_pages.hpp"

#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <span>

#include "base/peek.hpp"

namespace weft::base {
namespace {

// From <linux/fs.h> of Linux 6.7.
struct PageRegion {
  std::uint64_t start, end, categories;
};
struct ScanRequest {
  std::uint64_t size, flags, start, end, walk_end, regions, region_count, max_pages;
  std::uint64_t inverted, required, any_of, returned;
};
constexpr unsigned long kPagemapScan = _IOWR('f', 16, ScanRequest);
constexpr std::uint64_t kIsPresent = 1 << 3;
constexpr std::uint64_t kIsSwapped = 1 << 4;
constexpr std::uint64_t kIsZeroPage = 1 << 5;

constexpr std::uint64_t kEntryPresent = std::uint64_t{1} << 63;
constexpr std::uint64_t kEntrySwapped = std::uint64_t{1} << 62;

constexpr std::size_t kBatchBytes = 4096;

// Visits each longest run of pages that pass `test`, which gets a page's index and address.
template <class Test>
void visit_runs(Range range, RangeVisitor visit, Test test) {
  const std::size_t page = os_page_size();
  std::uintptr_t start = range.base;
  for (std::uintptr_t address = range.base; address <= range.end(); address += page) {
    if (address < range.end() && test((address - range.base) / page, address)) continue;
    // A protection key can close a whole mapping, present pages too.
    if (start < address && is_readable(start)) visit(range_between(start, address));
    start = address + page;
  }
}

// Splits `range` into batches of at most `pages`, until `visit` fails.
template <class Visit>
bool in_batches(Range range, std::size_t pages, Visit visit) {
  const std::size_t step = pages * os_page_size();
  for (std::size_t offset = 0; offset < range.size; offset += step) {
    if (!visit(Range{range.base + offset, std::min(step, range.size - offset)})) return false;
  }
  return true;
}

}  // namespace

bool TouchedPages::visit_private(Range range, RangeVisitor visit) {
  if (query_ == Query::kScan) {
    if (scan(range, visit)) return true;
    query_ = Query::kEntries;
  }
  return read_entries(range, visit);
}

bool TouchedPages::scan(Range range, RangeVisitor visit) {
  std::array<PageRegion, kBatchBytes / sizeof(PageRegion)> regions{};
  ScanRequest request{};
  request.size = sizeof request;
  request.end = range.end();
  request.regions = reinterpret_cast<std::uintptr_t>(regions.data());
  request.region_count = regions.size();
  request.inverted = request.required = kIsZeroPage;
  request.any_of = request.returned = kIsPresent | kIsSwapped;

  for (request.start = range.base; request.start < range.end(); request.start = request.walk_end) {
    const int count = ioctl(pagemap_.descriptor(), kPagemapScan, &request);
    if (count < 0) return false;
    for (const PageRegion& region : std::span(regions).first(static_cast<std::size_t>(count))) {
      if ((region.categories & kIsPresent) == 0) {
        visit_readable(range_between(region.start, region.end), visit);
      } else if (is_readable(region.start)) {
        visit(range_between(region.start, region.end));
      }
    }
  }
  return true;
}

bool TouchedPages::read_entries(Range range, RangeVisitor visit) {
  std::array<std::uint64_t, kBatchBytes / sizeof(std::uint64_t)> entries{};
  return in_batches(range, entries.size(), [&](Range batch) {
    const std::size_t bytes = batch.size / os_page_size() * sizeof(std::uint64_t);
    const std::size_t offset = batch.base / os_page_size() * sizeof(std::uint64_t);
    if (syscall(SYS_pread64, pagemap_.descriptor(), entries.data(), bytes, offset) != static_cast<long>(bytes)) {
      return false;
    }
    visit_runs(batch, visit, [&](std::size_t index, std::uintptr_t address) {
      return (entries[index] & kEntryPresent) != 0 || ((entries[index] & kEntrySwapped) != 0 && is_readable(address));
    });
    return true;
  });
}

bool TouchedPages::visit_shared(Range range, RangeVisitor visit) {
  std::array<unsigned char, kBatchBytes> resident{};
  return in_batches(range, resident.size(), [&](Range batch) {
    if (mincore(pointer_at<void>(batch.base), batch.size, resident.data()) != 0) return false;
    visit_runs(batch, visit, [&](std::size_t index, std::uintptr_t address) {
      return (resident[index] & 1) != 0 && is_readable(address);
    });
    return true;
  });
}

void TouchedPages::visit_readable(Range range, RangeVisitor visit) {
  visit_runs(range, visit, [](std::size_t /*index*/, std::uintptr_t address) { return is_readable(address); });
}

}  // namespace weft::base
