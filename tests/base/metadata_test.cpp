#include "base/metadata.hpp"

#include <sys/mman.h>

#include "base/pages.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/tools.hpp"

namespace weft::test {

TEST_CASE("a large vector of the runtime's gives its pages back at once") {
  LEAVE_OUT_IF(base::tools::has_valgrind(), "it looks at freed memory");
  const std::size_t page = base::os_page_size();
  const auto is_resident = [&](std::uintptr_t address) {
    unsigned char state = 0;
    return mincore(reinterpret_cast<void*>(address / page * page), page, &state) == 0 && (state & 1U) != 0;
  };
  std::uintptr_t middle = 0;
  {
    const base::MetadataVector<char> block(32 * page, 'x');
    middle = reinterpret_cast<std::uintptr_t>(&block[16 * page]);
    REQUIRE(is_resident(middle));
  }
  CHECK_FALSE(is_resident(middle));
}

}  // namespace weft::test
