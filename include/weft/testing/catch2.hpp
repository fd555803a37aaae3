// For Catch2 2 and 3: matchers for a LeakReport, and a listener that fails each test that leaves goroutines behind. See
// docs/leak-tests.md.
#pragma once

#include <string>
#include <utility>
#include <weft/testing/leak_policy.hpp>

#if !defined(TWOBLUECUBES_SINGLE_INCLUDE_CATCH_HPP_INCLUDED) && __has_include(<catch2/catch_test_macros.hpp>)
#include <catch2/catch_test_case_info.hpp>
#include <catch2/catch_test_macros.hpp>
#include <catch2/internal/catch_test_failure_exception.hpp>
#include <catch2/matchers/catch_matchers.hpp>
#include <catch2/reporters/catch_reporter_event_listener.hpp>
#include <catch2/reporters/catch_reporter_registrars.hpp>
#define WEFT_CATCH_LISTENER_BASE Catch::EventListenerBase
namespace weft::testing::detail {
using ReportMatcher = Catch::Matchers::MatcherBase<LeakReport>;
}
#else
#if !defined(TWOBLUECUBES_SINGLE_INCLUDE_CATCH_HPP_INCLUDED) && !defined(CATCH_CONFIG_MAIN) && \
    !defined(CATCH_CONFIG_RUNNER) && !defined(CATCH_CONFIG_EXTERNAL_INTERFACES)
#define CATCH_CONFIG_EXTERNAL_INTERFACES
#endif
#include <catch2/catch.hpp>
namespace weft::testing::detail {
using ReportMatcher = Catch::MatcherBase<LeakReport>;
}
#ifdef CATCH_CONFIG_EXTERNAL_INTERFACES  // Without it, version 2 has no listeners.
#define WEFT_CATCH_LISTENER_BASE Catch::TestEventListenerBase
#endif
#endif

namespace weft::testing {

// No goroutine is leaked or a suspect.
class HasNoLeaks : public detail::ReportMatcher {
 public:
  bool match(const LeakReport& report) const override { return report.empty(); }
  std::string describe() const override { return "has no leaks and no suspects"; }
};

class HasNoProvenLeaks : public detail::ReportMatcher {
 public:
  bool match(const LeakReport& report) const override { return report.leaked == 0; }
  std::string describe() const override { return "has no proven leaks"; }
};

#ifdef WEFT_CATCH_LISTENER_BASE

// Checks each run of a test case, which is each leaf section and generated value. That is the outermost section, whose
// end is the last event at which a failure still counts.
class CatchLeakListener : public WEFT_CATCH_LISTENER_BASE {
  using Base = WEFT_CATCH_LISTENER_BASE;

 public:
  using Base::Base;

  void testCaseStarting(const Catch::TestCaseInfo& test) override {
    Base::testCaseStarting(test);
    may_leak_ = test.tagsAsString().find("[may-leak]") != std::string::npos;
  }

  void sectionStarting(const Catch::SectionInfo& section) override {
    Base::sectionStarting(section);
    if (depth_++ == 0 && !may_leak_) watch_.begin();
  }

  void sectionEnded(const Catch::SectionStats& section) override {
    if (--depth_ == 0) fail_with(watch_.end(), section.sectionInfo.lineInfo);
    Base::sectionEnded(section);
  }

 private:
  // FAIL_CHECK, at the test's line.
  static void fail_with(std::string&& failure, const Catch::SourceLineInfo& line) {
    if (failure.empty()) return;
    Catch::AssertionHandler handler("leak check", line, {}, Catch::ResultDisposition::ContinueOnFailure);
    handler.handleMessage(Catch::ResultWas::ExplicitFailure, std::move(failure));  // NOLINT(*-move-const-arg)
    try {
      handler.complete();
    } catch (const Catch::TestFailureException&) {
      return;  // Under --abort. The test is over already.
    }
  }

  detail::TestWatch watch_;
  int depth_ = 0;
  bool may_leak_ = false;
};

// At global scope, in one source file. It is a macro of its own since version 2's takes no qualified name.
#define WEFT_CATCH_LEAK_LISTENER()                             \
  using WeftLeakListener = ::weft::testing::CatchLeakListener; \
  CATCH_REGISTER_LISTENER(WeftLeakListener)

#undef WEFT_CATCH_LISTENER_BASE

#else

#define WEFT_CATCH_LEAK_LISTENER() \
  static_assert(false, "with Catch2 2, include <weft/testing/catch2.hpp> before <catch2/catch.hpp> in this file");

#endif

}  // namespace weft::testing
