#include <weft/testing/gtest.hpp>

#include "tests/testing/suites/bodies.hpp"

namespace {

class Stopped : public testing::Test {
 protected:
  void TearDown() override { quit.close(); }

  weft::Chan<int> quit;
};

TEST_F(Stopped, PassesByItsFixture) {
  weft::go([quit = quit] { quit.recv(); });
}

TEST(Suite, Leaks) { bodies::leak(); }
TEST(Suite, PassesAfterALeak) { bodies::finish_late(); }
TEST(Suite, PassesWithAnIgnoredLoop) { bodies::flush_metrics(); }
TEST(Suite, LeavesASuspect) { bodies::leave_a_suspect(); }

}  // namespace

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  weft::testing::add_gtest_leak_listener(bodies::policy());
  return RUN_ALL_TESTS();
}
