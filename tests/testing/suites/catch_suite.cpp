#define CATCH_CONFIG_FAST_COMPILE  // as the library that it is linked to
#include <thread>
#include <weft/testing/catch2.hpp>

#include "tests/testing/suites/bodies.hpp"

WEFT_CATCH_LEAK_LISTENER()

namespace {

[[maybe_unused]] const bool kIsSet = (weft::testing::leak_policy() = bodies::policy(), true);  // NOLINT(cert-err58-cpp)

}  // namespace

TEST_CASE("leaks") { bodies::leak(); }
TEST_CASE("passes after a leak") { bodies::finish_late(); }
TEST_CASE("passes with an ignored loop") { bodies::flush_metrics(); }
TEST_CASE("passes by its tag", "[may-leak]") { bodies::leak(); }

TEST_CASE("leaks in one section") {
  SECTION("first") { bodies::leak(); }
  SECTION("second") { bodies::finish_late(); }
}

TEST_CASE("passes with checks side by side") {
  weft::LeakReport leaky;
  std::thread other([&] { leaky = weft::check_leaks(bodies::leak, bodies::policy().options); });
  const weft::LeakReport clean = weft::check_leaks(bodies::finish_late, bodies::policy().options);
  other.join();
  CHECK_THAT(clean, weft::testing::HasNoLeaks());
  CHECK_THAT(leaky, !weft::testing::HasNoLeaks());
  CHECK_THAT(leaky, !weft::testing::HasNoProvenLeaks());
  CHECK_THAT(weft::LeakReport{.suspects = 1}, weft::testing::HasNoProvenLeaks());
}

TEST_CASE("leaves a suspect") { bodies::leave_a_suspect(); }
