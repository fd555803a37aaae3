// What the test frameworks' listeners share.
#pragma once

#include <optional>
#include <sstream>
#include <string>
#include <weft/leakcheck/leaks.hpp>

namespace weft::testing {

struct LeakPolicy {
  LeakOptions options{};
  bool suspects_fail = true;
};

// The listeners read it as each test ends. Set it before the tests run.
inline LeakPolicy& leak_policy() {
  static LeakPolicy policy;
  return policy;
}

namespace detail {

// Covers the goroutines that descend from the thread that runs one test.
class TestWatch {
 public:
  void begin() { check_.emplace(); }

  // Why the test must fail, or nothing.
  std::string end() {
    if (!check_) return {};
    const LeakReport report = check_->report(leak_policy().options);
    check_.reset();
    std::ostringstream text;
    if (leak_policy().suspects_fail ? !report.empty() : report.leaked != 0) text << report;
    return text.str();
  }

 private:
  std::optional<LeakCheck> check_;
};

}  // namespace detail
}  // namespace weft::testing
