#include "tests/support/project.hpp"

namespace weft::test {

Project project() { return {SOURCE_DIR, BUILD_DIR, CMAKE, COMPILER, PREFIX_PATH}; }

}  // namespace weft::test
