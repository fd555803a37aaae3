#include "tests/package/cmake.hpp"
#include "tests/support/files.hpp"

namespace weft::test {
namespace {

struct Include {
  const char* file;
  const char* line;
};

ProcessResult check_layers(const Include& include) {
  const TempDir root;
  root.write(include.file, std::string("#pragma once\n") + include.line + "\n");
  return cmake({"-DROOT=" + root.path().string(), "-DLAYERS=base;gc;rt;capi", "-P",
                project().source_dir / "cmake/CheckLayers.cmake"});
}

}  // namespace

TEST_CASE("a layer may include itself and the layers before it") {
  require_ok(check_layers(GENERATE(values<Include>({
      {"gc/a.cpp", R"(#include "gc/a.hpp")"},
      {"rt/sched/a.cpp", R"(#include "base/a.hpp")"},
      {"base/a.cpp", "#include <boost/context/detail/fcontext.hpp>"},
      {"gc/a.cpp", R"(// #include "rt/a.hpp")"},
      {"include/weft/rt/a.hpp", "#include <weft/gc/a.hpp>"},
      {"include/weft/weft.hpp", "#include <weft/rt/a.hpp>"},
      {"capi/a.cpp", "#include <weft/weft.hpp>"},
  }))));
}

TEST_CASE("an include that breaks the layers is named") {
  const Include include = GENERATE(values<Include>({
      {"gc/a.cpp", R"(#include "rt/a.hpp")"},
      {"base/os/a.hpp", "  #  include <weft/gc/a.hpp>"},
      {"gc/a.cpp", R"(#include "../rt/a.hpp")"},
      {"rt/a.cpp", "#include <weft/weft.hpp>"},
      {"capi/a.cpp", R"(#include "tests/support/a.hpp")"},
      {"include/weft/gc/a.hpp", R"(#include "weft/rt/a.hpp")"},
      {"include/weft/rt/a.hpp", R"(#include "gc/a.hpp")"},
      {"include/weft/rt/a.hpp", "#include <boost/intrusive/list.hpp>"},
      {"include/weft/weft.hpp", "#include <fmt/format.h>"},
  }));
  const ProcessResult result = check_layers(include);
  CHECK_FALSE(result.ok());
  CHECK_THAT(result.err, Catch::Matchers::ContainsSubstring(std::string(include.file) + ": " + include.line));
}

}  // namespace weft::test
