#pragma once

#include <map>
#include <sstream>
#include <string>
#include <vector>
#include <weft/weft.hpp>

#include "tests/diag/go_pprof.hpp"

namespace weft::test {

inline std::string profile_of(std::string_view name, int debug = 0) {
  std::ostringstream out;
  write_profile(name, out, debug);
  return out.str();
}

// Each function's cumulative value, as `go tool pprof -top` lists it: in bytes, nanoseconds or a count.
class Top {
 public:
  Top(std::string_view profile, const std::string& sample_type, std::vector<std::string> args = {}) {
    const bool is_time = sample_type == "delay" || sample_type == "cpu";
    args.insert(args.end(), {"-top", "-nodefraction=0", "-sample_index=" + sample_type});
    if (is_time || sample_type.ends_with("_space")) args.emplace_back(is_time ? "-unit=ns" : "-unit=B");
    text = go_pprof(profile, args).out;
    std::istringstream lines(text.substr(text.find("cum%")));
    for (std::string line; std::getline(lines, line);) {
      std::istringstream fields(line);
      std::string skipped;
      std::string cumulative;
      std::string function;
      if (fields >> skipped >> skipped >> skipped >> cumulative >> skipped >> function) {
        values_[function] += std::stod(cumulative);
      }
    }
  }

  double operator[](const std::string& function) const { return values_.contains(function) ? values_.at(function) : 0; }

  std::string text;

 private:
  std::map<std::string, double> values_;
};

inline bool is_near(double estimate, double truth, double tolerance) {
  UNSCOPED_INFO(estimate << " against " << truth);
  return estimate >= truth * (1 - tolerance) && estimate <= truth * (1 + tolerance);
}

inline double nanoseconds_in(std::chrono::nanoseconds time) { return static_cast<double>(time.count()); }

}  // namespace weft::test
