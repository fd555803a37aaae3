#pragma once

#include <algorithm>
#include <map>
#include <sstream>
#include <string>
#include <vector>

#include "tests/support/catch.hpp"
#include "tests/support/process.hpp"

namespace weft::test {

using Words = std::vector<std::string>;

// The environment of a child, in which only `settings` steer the collector.
inline Words only(const Words& settings) {
  Words env;
  for (const std::string name : {"GOGC", "GOMEMLIMIT", "GODEBUG", "GOMAXPROCS"}) {
    if (std::none_of(settings.begin(), settings.end(), [&](const auto& set) { return set.starts_with(name); })) {
      env.push_back(name == "GOMAXPROCS" ? "GOMAXPROCS=2" : name);
    }
  }
  env.insert(env.end(), settings.begin(), settings.end());
  return env;
}

// What a child that succeeded printed, as lines of a name and a number.
class Figures {
 public:
  explicit Figures(const ProcessResult& result) : err(result.err) {
    INFO(result);
    REQUIRE(result.ok());
    std::istringstream lines(result.out);
    std::string name;
    for (double value = 0; lines >> name >> value;) values_[name].push_back(value);
  }

  [[nodiscard]] const std::vector<double>& all(const std::string& name) const { return values_.at(name); }
  double operator[](const std::string& name) const { return all(name).front(); }

  const std::string err;

 private:
  std::map<std::string, std::vector<double>> values_;
};

inline ProcessResult run_scenario(const Words& args, const Words& settings = {}) {
  return run_program("scenario", {.args = args, .env = only(settings)});
}

inline Figures scenario(const Words& args, const Words& settings = {}) { return Figures(run_scenario(args, settings)); }

}  // namespace weft::test
