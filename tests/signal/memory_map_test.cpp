#include "base/memory_map.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "base/peek.hpp"
#include "tests/support/catch.hpp"

namespace weft::base {
namespace {

using Pages = std::set<std::size_t>;

class Region {
 public:
  Region(std::size_t pages, int flags, int descriptor = -1) : size_(pages * os_page_size()) {
    void* const memory = mmap(nullptr, size_, PROT_READ | PROT_WRITE, flags | MAP_NORESERVE, descriptor, 0);
    REQUIRE(memory != MAP_FAILED);
    madvise(memory, size_, MADV_NOHUGEPAGE);
    begin_ = reinterpret_cast<std::uintptr_t>(memory);
  }
  ~Region() { munmap(page(0), size_); }
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;

  [[nodiscard]] Range range() const { return {begin_, size_}; }
  [[nodiscard]] char* page(std::size_t index) const { return pointer_at<char>(begin_ + (index * os_page_size())); }
  void touch(const Pages& pages) const {
    for (const std::size_t index : pages) *page(index) = 1;
  }

  // Reads every page that it is given, and notes those of this region.
  [[nodiscard]] auto collector(Pages& pages) const {
    return [this, &pages](Range run) {
      for (std::uintptr_t address = run.base; address < run.end(); address += os_page_size()) {
        if (address - begin_ < size_ && peek<char>(address) >= 0) pages.insert((address - begin_) / os_page_size());
      }
    };
  }
  [[nodiscard]] Pages visited() const {
    Pages pages;
    std::vector<Range> others = {range_between(begin_ + size_, UINTPTR_MAX), {0, begin_}};
    REQUIRE(visit_writable_memory(others, collector(pages)));
    return pages;
  }

 private:
  std::size_t size_;
  std::uintptr_t begin_ = 0;
};

std::uintptr_t global_word = 0;

TEST_CASE("the whole of the visited memory can be read, and holds globals, the heap and the stack") {
  std::vector<std::uintptr_t> heap(1);
  std::uintptr_t local = 0;
  const std::array places = {&global_word, heap.data(), &local};
  for (std::uintptr_t* const place : places) *place = 0x5eed'5eed'5eed;
  int found = 0;
  REQUIRE(visit_writable_memory({}, [&](Range run) {
    for (std::uintptr_t address = run.base; address < run.end(); address += sizeof address) {
      if (peek<std::uintptr_t>(address) == 0x5eed'5eed'5eed) {
        found += static_cast<int>(std::ranges::count(places, pointer_at<std::uintptr_t>(address)));
      }
    }
  }));
  CHECK(found == 3);
}

TEST_CASE("only touched pages of a sparse reservation are visited, and no guard") {
  constexpr std::size_t kPages = std::size_t{1} << 20;
  const Region region(kPages, MAP_PRIVATE | MAP_ANONYMOUS);
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  Pages touched = {0, 1, 511, 512, 513, kPages - 1};
  while (touched.size() < 500) touched.insert(random() % kPages);
  region.touch(touched);
  constexpr int kGuardInstall = 102;  // Linux 6.13
  if (madvise(region.page(512), os_page_size(), kGuardInstall) == 0) touched.erase(512);
  madvise(region.page(0), 2 * os_page_size(), MADV_PAGEOUT);  // Has an effect where there is swap.

  Pages from_entries;
  CHECK(TouchedPages(TouchedPages::Query::kEntries).visit_private(region.range(), region.collector(from_entries)));
  CHECK(from_entries == touched);
  CHECK(region.visited() == touched);
}

TEST_CASE("pages past the end of a truncated file are left out") {
  const int file = memfd_create(std::string(200, 'x').c_str(), 0);
  REQUIRE(ftruncate(file, static_cast<off_t>(8 * os_page_size())) == 0);
  const Region region(8, GENERATE(MAP_SHARED, MAP_PRIVATE), file);
  region.touch({0, 1, 2, 5, 7});
  REQUIRE(ftruncate(file, static_cast<off_t>(3 * os_page_size())) == 0);
  CHECK(region.visited() == Pages{0, 1, 2});
  close(file);
}

TEST_CASE("shared pages count after they have left the page tables") {
  const Region region(64, MAP_SHARED | MAP_ANONYMOUS);
  region.touch({3, 40});
  madvise(region.page(0), 64 * os_page_size(), MADV_DONTNEED);
  CHECK(region.visited() == Pages{3, 40});
}

TEST_CASE("shared pages count after they have been paged out") {
  const Region region(64, MAP_SHARED | MAP_ANONYMOUS);
  region.touch({3, 40});
  madvise(region.page(0), 64 * os_page_size(), MADV_PAGEOUT);  // Has an effect where there is swap.
  CHECK(std::ranges::includes(region.visited(), Pages{3, 40}));
}

TEST_CASE("skipped ranges are left out to the byte") {
  const Region region(6, MAP_PRIVATE | MAP_ANONYMOUS);
  region.touch({0, 1, 2, 3, 4, 5});
  mprotect(region.page(2), os_page_size(), PROT_READ);
  const std::uintptr_t begin = region.range().base;
  const std::uintptr_t end = region.range().end();
  std::mt19937 random(2);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  for (int round = 0; round < 30; ++round) {
    std::vector<int> expected(end - begin, 1);
    std::fill_n(&expected[2 * os_page_size()], os_page_size(), 0);
    std::vector<Range> skipped = {{0, begin}, range_between(end, UINTPTR_MAX)};
    for (int count = 0; count < round % 6; ++count) {
      const std::size_t first = random() % expected.size();
      const std::size_t size = std::min<std::size_t>(random() % (2 * os_page_size()), expected.size() - first);
      std::fill_n(&expected[first], size, 0);
      skipped.push_back({begin + first, size});
    }
    std::vector<int> visits(expected.size());
    REQUIRE(visit_writable_memory(skipped, [&](Range run) {
      for (std::uintptr_t address = run.base; address < run.end(); ++address) ++visits.at(address - begin);
    }));
    CHECK((visits == expected));
  }
}

}  // namespace
}  // namespace weft::base
