// Checks every pair of twins and runs every scenario, or only the one that is named. `~name` leaves out a
// scenario, or the twin that leaks.
//
// Each gets a process of its own. Otherwise a stale word that one left behind could point to an object of the next, and
// make a suspect of its leak.
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <string>
#include <string_view>
#include <vector>

#include "tests/corpus/patterns/corpus.hpp"

namespace weft::corpus {
namespace {

struct Entry {
  std::string_view name;
  void (*program)(bool fixed);
  Verdict verdict;
  void (*scenario)();
};

std::vector<Entry>& entries() {
  static std::vector<Entry> all;
  return all;
}

bool is_settled(const LeakReport& report, Verdict verdict) {
  for (const LeakFinding& finding : report.findings) {
    if (finding.cause == LeakCause::kRunning) return false;
  }
  return report.leaked == verdict.leaked && report.suspects == verdict.suspects;
}

// A check waits out its patience for a suspect, so those get short ones until they have all blocked.
LeakReport observe(void (*program)(bool), bool fixed, Verdict verdict) {
  if (verdict.suspects == 0) return check_leaks([=] { program(fixed); }, kPatient);
  const LeakCheck check;
  run([=] { program(fixed); });
  for (const Time deadline = now() + kPatient.patience;;) {
    LeakReport report = check.report({.patience = 5ms});
    if (is_settled(report, verdict) || now() > deadline) return report;
  }
}

bool passes(const Entry& entry, bool fixed) {
  if (entry.scenario != nullptr) return entry.scenario(), true;
  const Verdict verdict = fixed ? Verdict() : entry.verdict;
  const LeakReport report = observe(entry.program, fixed, verdict);
  if (is_settled(report, verdict)) return fixed || reclaim_leaks(kPatient).retracted == 0;
  std::cout << report << std::flush;
  return false;
}

// The parent never starts the runtime.
bool passes_alone(const Entry& entry, bool fixed) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(40);
    std::_Exit(passes(entry, fixed) ? 0 : 1);
  }
  int status = -1;
  if (child > 0 && waitpid(child, &status, 0) == child && status == 0) return true;
  std::cout << entry.name << (fixed ? " (fixed)" : "") << " ended with status " << status << std::endl;
  return false;
}

bool run_all(const std::vector<std::string_view>& args) {
  const std::string_view only = args.empty() || args[0].starts_with('~') ? "" : args[0];
  std::size_t pairs = 0;
  std::size_t scenarios = 0;
  std::size_t wrong = 0;
  for (const Entry& entry : entries()) {
    if (!only.empty() && only != entry.name) continue;
    ++(entry.program != nullptr ? pairs : scenarios);
    const bool is_left_out = std::find(args.begin(), args.end(), "~" + std::string(entry.name)) != args.end();
    if (!is_left_out && !passes_alone(entry, false)) ++wrong;
    if (entry.program != nullptr && !passes_alone(entry, true)) ++wrong;
  }
  std::cout << pairs << " pairs, " << scenarios << " scenarios, " << wrong << " wrong\n";
  return wrong == 0 && pairs + scenarios != 0;
}

}  // namespace

bool add_program(const char* name, void (*body)(bool), Verdict verdict) noexcept {
  entries().push_back({name, body, verdict, nullptr});
  return true;
}

bool add_scenario(const char* name, void (*body)()) noexcept {
  entries().push_back({name, nullptr, {}, body});
  return true;
}

}  // namespace weft::corpus

int main(int argc, char** argv) { return weft::corpus::run_all({argv + 1, argv + argc}) ? 0 : 1; }
