#pragma once

#include <string>
#include <weft/leakcheck/report.hpp>

namespace weft::leakcheck {

// The report as people read it. Users' text in it has no control characters.
std::string report_text(const LeakReport& report, bool in_colour);

// "4 goroutines [chan send]"
std::string headline(const LeakFinding& finding);

}  // namespace weft::leakcheck
