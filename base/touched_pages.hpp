#pragma once

#include <cstdint>

#include "base/pages.hpp"
#include "base/proc_file.hpp"
#include "weft/base/function_ref.hpp"

namespace weft::base {

using RangeVisitor = detail::FunctionRef<void(Range)>;

constexpr Range range_between(std::uintptr_t begin, std::uintptr_t end) { return {begin, end - begin}; }

// Finds the pages of a mapping that hold data and can be read without a fault. No malloc. Ranges are whole pages, and
// each function returns false if the kernel did not answer.
class TouchedPages {
 public:
  // PAGEMAP_SCAN (Linux 6.7) skips empty page tables. Without it, the cost is 8 bytes read for every page.
  enum class Query : std::uint8_t { kScan, kEntries };

  explicit TouchedPages(Query query = Query::kScan) : query_(query) {}

  // Pages that are present or swapped out.
  bool visit_private(Range range, RangeVisitor visit);

  // Pages in memory, whether or not they are in this process's page tables.
  static bool visit_shared(Range range, RangeVisitor visit);

  // Every page that can be read, bringing it into memory.
  static void visit_readable(Range range, RangeVisitor visit);

 private:
  bool scan(Range range, RangeVisitor visit);
  bool read_entries(Range range, RangeVisitor visit);

  ProcFile pagemap_{"/proc/thread-self/pagemap"};
  Query query_;
};

}  // namespace weft::base
