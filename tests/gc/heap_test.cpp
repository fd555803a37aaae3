#include <algorithm>
#include <cstring>
#include <random>
#include <vector>

#include "gc/heap/records.hpp"
#include "tests/gc/lone_host.hpp"
#include "tests/support/catch.hpp"

namespace weft::test {
namespace {

using gc::kPageSize;
using gc::Range;

char* bytes_at(std::uintptr_t address) { return reinterpret_cast<char*>(address); }

bool is_filled(std::uintptr_t address, std::size_t size, char value) {
  return *bytes_at(address) == value && std::memcmp(bytes_at(address), bytes_at(address + 1), size - 1) == 0;
}

Range take_any(std::vector<Range>& ranges, std::minstd_rand& random) {
  std::swap(ranges[random() % ranges.size()], ranges.back());
  const Range range = ranges.back();
  ranges.pop_back();
  return range;
}

// A page heap of the test's own, in a part of the arena that the collector does not get to.
struct WithPages : WithLoneHost {
  static constexpr std::size_t kPages = 4096;
  static constexpr std::size_t kBytes = kPages * kPageSize;

  WithPages() { pages.init(part); }
  ~WithPages() { base::release(part); }

  const Range part{gc::arena.data.end() - 2 * kBytes, kBytes};
  gc::PageHeap pages;
};

}  // namespace

TEST_CASE_METHOD(WithPages, "the page heap is first fit, and knows which pages are dirty") {
  std::minstd_rand random(GENERATE(range(1U, 4U)));
  std::string model(kPages, 'c');  // Each page is 'u'sed, 's'pare or 'c'lean.
  const auto count = [&](char state) { return std::count(model.begin(), model.end(), state) * kPageSize; };
  const auto first_fit = [&](std::size_t wanted) {
    const auto is_free = [](char state, int /*unused*/) { return state != 'u'; };
    return static_cast<std::size_t>(std::search_n(model.begin(), model.end(), wanted, 0, is_free) - model.begin());
  };
  std::vector<Range> held;
  int refusals = 0;
  for (int step = 0; step < 3000; ++step) {
    if (const unsigned choice = random() % 20; choice < 11) {
      const std::size_t wanted = 1 + random() % (choice == 0 ? 400 : 24);
      const std::size_t first = first_fit(wanted);
      const gc::PageHeap::Pages got = pages.allocate(wanted * kPageSize);
      REQUIRE(got.range.size == (first != kPages ? wanted * kPageSize : 0));
      refusals += got.range.size == 0 ? 1 : 0;
      if (got.range.size == 0) continue;
      REQUIRE(got.range.base == part.base + first * kPageSize);
      REQUIRE(got.zeroed == (model.substr(first, wanted) == std::string(wanted, 'c')));
      if (got.zeroed) REQUIRE(*bytes_at(got.range.base) == 0);
      *bytes_at(got.range.base) = 1;
      model.replace(first, wanted, wanted, 'u');
      held.push_back(got.range);
    } else if (choice < 19 && !held.empty()) {
      const Range range = take_any(held, random);
      REQUIRE(*bytes_at(range.base) == 1);
      pages.free(range);
      model.replace((range.base - part.base) / kPageSize, range.size / kPageSize, range.size / kPageSize, 's');
    } else if (base::os_page_size() <= kPageSize) {
      const std::size_t most = 1 + random() % 32;
      std::size_t released = 0;
      for (std::size_t end = model.rfind('s') + 1; end > 0 && model[end - 1] == 's' && released < most; ++released) {
        model[--end] = 'c';
      }
      REQUIRE(pages.release(most * kPageSize) == released * kPageSize);
    }
    REQUIRE(pages.spare_bytes() == count('s'));
    REQUIRE(pages.resident_bytes() == count('s') + count('u'));
  }
  CHECK(refusals > 0);
}

TEST_CASE_METHOD(WithPages, "prefaulted pages count as resident, once, until they are given back") {
  const Range used = pages.allocate(kBytes / 2).range;
  std::size_t ahead = 0;
  while (pages.wants_prefault()) ahead += pages.take_pages_to_prefault().size;
  REQUIRE(ahead > 0);
  CHECK(pages.resident_bytes() == used.size + ahead);
  const Range next = pages.allocate(ahead / 2).range;
  CHECK(pages.resident_bytes() == used.size + ahead);
  pages.free(next);
  REQUIRE(pages.release(kBytes) == next.size);
  CHECK(pages.resident_bytes() == used.size);
}

TEST_CASE_METHOD(WithPages, "a span of each class hands out, finds and sweeps its slots as a model does") {
  const std::size_t size_class = GENERATE(range(std::size_t{1}, detail::kSizeClasses));
  CAPTURE(size_class);
  std::minstd_rand random(size_class);
  const std::size_t size = detail::class_size(size_class);
  const auto [range, zeroed] = pages.allocate(gc::Span::bytes_for(size_class));
  gc::Span& span = *gc::Span::create(size_class, range, zeroed);
  std::vector<bool> in_use(range.size / size);
  REQUIRE(span.slots == in_use.size());

  bool finds_all = true;
  for (std::size_t offset = 0; offset < range.size; ++offset) {
    const gc::Object object = gc::find_slot(range.base + offset);
    finds_all &= object.state() == gc::kFree;
    if (offset < in_use.size() * size) finds_all &= object.address == range.base + offset / size * size;
  }
  REQUIRE(finds_all);

  for (const unsigned survival : {4U, 3U, 1U, 2U, 0U}) {  // in quarters
    bool claims_lowest_zeroed = true;
    auto lowest = in_use.begin();
    for (detail::Run run; run = span.claim(random() % 8192), run.next != run.end; span.unclaim(run)) {
      for (std::size_t taken = 1 + random() % ((run.end - run.next) / size); taken > 0; --taken, run.next += size) {
        lowest = std::find(lowest, in_use.end(), false);
        claims_lowest_zeroed &= run.next == span.address(lowest - in_use.begin()) && is_filled(run.next, size, 0);
        std::memset(bytes_at(run.next), 1, size);
        *lowest = true;
      }
    }
    REQUIRE(claims_lowest_zeroed);
    REQUIRE(std::count(in_use.begin(), in_use.end(), false) == 0);

    for (std::size_t slot = 0; slot < in_use.size(); ++slot) {
      in_use[slot] = random() % 4 < survival;
      if (!in_use[slot]) gc::find_slot(span.address(slot)).set_state(gc::white());
    }
    using Fill = gc::Span::Fill;
    const auto survivors = static_cast<std::size_t>(std::count(in_use.begin(), in_use.end(), true));
    REQUIRE(span.sweep() == (survivors == 0 ? Fill::kEmpty : survivors == span.slots ? Fill::kFull : Fill::kPartial));
  }
  gc::Span::destroy(&span);
  const std::uintptr_t address = range.base;
  CHECK_FALSE(gc::find_slot(address));
}

TEST_CASE_METHOD(WithLoneHost, "records are zeroed, do not overlap, and give their pages back") {
  const auto pages_in_use = [] { return gc::heap::resident_bytes() - gc::heap::spare_bytes(); };
  const std::size_t before = pages_in_use();
  std::minstd_rand random(1);
  std::vector<Range> held;
  for (int step = 0; step < 4000 || !held.empty(); ++step) {
    if (step < 4000 && (held.empty() || random() % 3 != 0)) {
      const std::size_t size = gc::records::kMostBytes - random() % 150;
      const auto record = reinterpret_cast<std::uintptr_t>(gc::records::allocate(size));
      REQUIRE(is_filled(record, size, 0));
      std::memset(bytes_at(record), static_cast<char>(record / 64), size);
      held.push_back({record, size});
    } else {
      const Range record = take_any(held, random);
      REQUIRE(is_filled(record.base, record.size, static_cast<char>(record.base / 64)));
      gc::records::free(bytes_at(record.base), record.size);
    }
  }
  CHECK(pages_in_use() == before);
}

}  // namespace weft::test
