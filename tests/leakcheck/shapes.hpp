#pragma once

#include <chrono>
#include <weft/weft.hpp>

#include "tests/support/catch.hpp"
#include "tests/support/tools.hpp"

namespace weft::test {

// Long enough for a loaded machine. A check that finds only proofs, or nothing, returns at once.
inline const LeakOptions kPatient{.patience = std::chrono::seconds(10)};

inline constexpr const char* kToolKeepsAddress =
    "the tool keeps the address of each lock and group, which makes a suspect of this leak";

inline std::size_t count_with(const LeakReport& report, LeakCause cause) {
  std::size_t count = 0;
  for (const LeakFinding& finding : report.findings) count += finding.cause == cause ? finding.count : 0;
  return count;
}

// Reports on the goroutines that `body` leaves, once `blocked` of them are waiting, however long that takes.
template <class F>
LeakReport check_once_blocked(std::size_t blocked, F&& body) {
  const LeakCheck check;
  run(body);
  for (;;) {
    const LeakReport report = check.report({.patience = std::chrono::milliseconds(1)});
    // The last may have blocked too late for that cycle's census.
    if (report.leaked + report.suspects == blocked && count_with(report, LeakCause::kRunning) == 0)
      return check.report({.patience = std::chrono::milliseconds(1)});
  }
}

template <class F>
LeakReport require_leaks(std::size_t leaked, F&& body) {
  LeakReport report = check_leaks(body, kPatient);
  INFO(report);
  REQUIRE(report.leaked == leaked);
  REQUIRE(report.suspects == 0);
  return report;
}

inline void five_senders() {
  const Chan<int> channel;
  for (int i = 0; i < 5; ++i) go([channel, i] { channel.send(i); });
  channel.recv();
}
inline constexpr int kSendLine = __LINE__ - 3;

// `start` leaves `blocked` goroutines that `wake` can still free. None may be called leaked, and all must then finish.
inline void require_wakeable(std::size_t blocked, FunctionRef<void()> start, FunctionRef<void()> wake) {
  const std::size_t before = num_goroutine();
  const LeakReport report = check_once_blocked(blocked, start);
  INFO(report);
  CHECK(report.leaked == 0);
  wake();
  while (num_goroutine() > before) sleep(std::chrono::microseconds(100));
}

}  // namespace weft::test
