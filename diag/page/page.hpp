// The page at /debug/weft. page.js draws it from JSON, which it finds in the page and then fetches afresh.
#pragma once

#include <string>
#include <string_view>
#include <weft/leakcheck/report.hpp>

#include "diag/page/evidence.hpp"

namespace weft::diag {

// page.html with page.css and page.js inside it. CMake defines this.
extern const std::string_view kPageTemplate;

std::string page_json(const Evidence& evidence);
std::string leaks_json(const LeakReport& report);

// With `leaks` the page is complete, and asks no server for anything.
std::string page_html(const Evidence& evidence, const LeakReport* leaks);

}  // namespace weft::diag
