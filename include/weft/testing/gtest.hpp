// For GoogleTest: fails each test that leaves goroutines behind. See docs/leak-tests.md.
#pragma once

#include <gtest/gtest.h>

#include <string>
#include <utility>
#include <weft/testing/leak_policy.hpp>

namespace weft::testing {

class GTestLeakListener : public ::testing::EmptyTestEventListener {
 public:
  void OnTestStart(const ::testing::TestInfo& /*test*/) override { watch_.begin(); }

  // The fixture has been destroyed by now, and the printer has yet to give its verdict.
  void OnTestEnd(const ::testing::TestInfo& test) override {
    if (const std::string failure = watch_.end(); !failure.empty()) ADD_FAILURE_AT(test.file(), test.line()) << failure;
  }

 private:
  detail::TestWatch watch_;
};

// Call it once, before RUN_ALL_TESTS(). It returns true so that it can initialise a global, for users of gtest_main.
inline bool add_gtest_leak_listener(LeakPolicy policy = leak_policy()) {
  leak_policy() = std::move(policy);
  ::testing::UnitTest::GetInstance()->listeners().Append(new GTestLeakListener);  // GoogleTest owns it.
  return true;
}

}  // namespace weft::testing
