// What the debug server answers to each path.
#pragma once

#include <future>
#include <mutex>
#include <weft/leakcheck/report.hpp>

#include "diag/page/evidence.hpp"
#include "diag/server/http.hpp"

namespace weft::diag {

// Callers that overlap get the report of one leak cycle.
class SharedLeakCheck {
 public:
  LeakReport run();

 private:
  std::mutex lock_;
  std::shared_future<LeakReport> under_way_;
};

// Thread-safe.
class Routes {
 public:
  Response answer(const Request& request);

 private:
  SharedLeakCheck leaks_;
  Witness witness_;
};

// For the part of a path after /debug/pprof/.
Response answer_pprof(std::string_view name, const Request& request, SharedLeakCheck& leaks);

Response html_response(std::string body);

}  // namespace weft::diag
