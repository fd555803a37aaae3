#include "diag/server/routes.hpp"

#include <sstream>
#include <weft/diag/metrics.hpp>

#include "diag/page/page.hpp"
#include "leakcheck/report/gather.hpp"

namespace weft::diag {
namespace {

constexpr std::string_view kPprof = "/debug/pprof/";
constexpr std::string_view kJson = "application/json";

Response redirect(std::string_view path) { return {.status = 302, .headers = {{"Location", std::string(path)}}}; }

}  // namespace

LeakReport SharedLeakCheck::run() {
  std::unique_lock guard(lock_);
  if (!under_way_.valid() || under_way_.wait_for(std::chrono::seconds(0)) == std::future_status::ready) {
    // The first to ask for a deferred result computes it, and the others wait.
    under_way_ = std::async(std::launch::deferred, leakcheck::find_proofs);
  }
  const std::shared_future<LeakReport> mine = under_way_;
  guard.unlock();
  return mine.get();
}

Response html_response(std::string body) {
  return {.body = std::move(body), .type = "text/html; charset=utf-8", .headers = {{"X-Frame-Options", "DENY"}}};
}

Response Routes::answer(const Request& request) {
  const std::string_view path = request.path;
  const bool may_post = path == "/debug/pprof/symbol";
  if (request.method != "GET" && request.method != "HEAD" && !(may_post && request.method == "POST")) {
    return {.status = 405, .body = "use GET\n", .headers = {{"Allow", may_post ? "GET, HEAD, POST" : "GET, HEAD"}}};
  }
  if (path.starts_with(kPprof)) return answer_pprof(path.substr(kPprof.size()), request, leaks_);
  if (path == "/metrics") {
    std::ostringstream text;
    write_prometheus(text);
    return {.body = std::move(text).str(), .type = "text/plain; version=0.0.4; charset=utf-8"};
  }
  if (path == "/debug/weft") return html_response(page_html(witness_.gather(), nullptr));
  if (path == "/debug/weft/data") return {.body = page_json(witness_.gather()), .type = kJson};
  if (path == "/debug/weft/leaks") return {.body = leaks_json(leaks_.run()), .type = kJson};
  if (path == "/debug/weft/save") {
    const Evidence evidence = witness_.gather();
    const LeakReport report = leaks_.run();
    Response response = html_response(page_html(evidence, &report));
    response.headers["Content-Disposition"] = "attachment; filename=\"weft.html\"";
    return response;
  }
  if (path == "/" || path == "/debug/weft/") return redirect("/debug/weft");
  if (path == "/debug/pprof") return redirect(kPprof);
  throw Refusal{404, "there is no such page: try /debug/weft, /debug/pprof/ or /metrics"};
}

}  // namespace weft::diag
