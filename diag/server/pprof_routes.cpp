// /debug/pprof/, with the paths and parameters of Go's net/http/pprof.
#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <fstream>
#include <iterator>
#include <sstream>
#include <stdexcept>
#include <weft/diag/profiles.hpp>
#include <weft/diag/sampling.hpp>
#include <weft/diag/trace.hpp>
#include <weft/gc/collector.hpp>

#include "base/escape.hpp"
#include "base/peek.hpp"
#include "base/proc_file.hpp"
#include "base/symbols.hpp"
#include "base/text.hpp"
#include "diag/leak_formats.hpp"
#include "diag/server/routes.hpp"

namespace weft::diag {
namespace {

constexpr double kMostSeconds = 3600;

// A parameter from 0 to `most`, or else a refusal. 0 if it is absent.
template <class Number>
Number number_in(const Request& request, std::string_view name, Number most) {
  const std::string text = request.parameter(name);
  Number value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (text.empty() || (error == std::errc{} && end == text.data() + text.size() && value >= 0 && value <= most))
    return value;
  throw Refusal{400, fmt::format("\"{}\" must be a number from 0 to {}", name, most)};
}

std::chrono::nanoseconds duration_in(const Request& request, double usual) {
  const double seconds = number_in(request, "seconds", kMostSeconds);
  return std::chrono::round<std::chrono::nanoseconds>(std::chrono::duration<double>(seconds != 0 ? seconds : usual));
}

// `name` is never a user's text.
Response download(std::string_view name, std::ostringstream&& bytes) {
  return {.body = std::move(bytes).str(),
          .type = "application/octet-stream",
          .headers = {{"Content-Disposition", fmt::format("attachment; filename=\"{}\"", name)}}};
}

// Records with a CpuProfile or a Trace, of which there can be one at a time.
template <class Recorder>
Response record(std::string_view name, const Request& request, double usual_seconds) {
  const std::chrono::nanoseconds duration = duration_in(request, usual_seconds);
  const Recorder recorder;
  request.sleep(duration);
  std::ostringstream bytes;
  recorder.write(bytes);
  return download(name, std::move(bytes));
}

Response index() {
  std::string rows;
  const auto add = [&](std::string_view name, std::string_view query, std::string_view description) {
    rows += fmt::format("<tr><td><a href=\"{0}{1}\">{0}</a><td>{2}\n", name, query, description);
  };
  for (const ProfileInfo& profile : profiles()) add(profile.name, "?debug=1", profile.description);
  add("profile", "?seconds=30", "Where CPU time goes");
  add("trace", "?seconds=1", "Which goroutine ran on which P, for ui.perfetto.dev");
  add("cmdline", "", "The program's command line");
  add("symbol", "", "The functions at the addresses in the query, with + between them");
  return html_response(
      fmt::format("<!doctype html><meta name=\"color-scheme\" content=\"light dark\"><title>/debug/pprof/</title>\n"
                  "<body style=\"font: 15px/1.6 system-ui, sans-serif; margin: 2em\"><h1>/debug/pprof/</h1>\n"
                  "<p>Without <code>debug=1</code>, a profile is for <code>go tool pprof</code>.\n<table>\n{}</table>\n"
                  "<p><a href=\"goroutine?debug=2\">Every goroutine's traceback</a> &middot; <a href=\"../weft\">The "
                  "live page</a>\n",
                  rows));
}

Response command_line() {
  std::ifstream file("/proc/self/cmdline");
  std::string arguments(std::istreambuf_iterator<char>(file), {});
  if (!arguments.empty()) arguments.pop_back();  // Go has zeros between them only.
  return {.body = std::move(arguments)};
}

Response symbols(const Request& request) {
  std::string text = "num_symbols: 1\n";  // pprof asks only whether this is 0.
  for (std::string_view rest = request.method == "POST" ? request.body : request.query; !rest.empty();) {
    const std::uintptr_t pc = base::parse_number(base::cut(rest, '+'), 16);
    if (Dl_info module; dladdr(base::pointer_at<void>(pc), &module) == 0)
      continue;  // The cache of symbols never forgets.
    text += fmt::format("{:#x} {}\n", pc,
                        base::escaped(base::symbolize(pc).frames.front().function, base::Escape::kControls));
  }
  return {.body = std::move(text)};
}

Response named_profile(std::string_view name, const Request& request, SharedLeakCheck& leaks) {
  const bool is_leaks = name == "goroutineleak";
  const auto take = [&] { return is_leaks ? leak_profile(leaks.run()) : collect_profile(name); };
  const int debug = number_in(request, "debug", 9);
  std::ostringstream bytes;
  if (!request.parameter("seconds").empty()) {
    const std::chrono::nanoseconds duration = duration_in(request, 0);
    if (duration.count() == 0) throw Refusal{400, "\"seconds\" must be more than 0"};
    if (debug != 0) throw Refusal{400, "\"seconds\" and \"debug\" cannot go together"};
    const Profile before = take();
    request.sleep(duration);
    write_pprof(difference(take(), before), bytes);
    return download(fmt::format("{}-delta", name), std::move(bytes));
  }
  if (number_in(request, "gc", 9) != 0 && (name == "heap" || name == "allocs")) collect();
  is_leaks ? write_collected(name, take(), bytes, debug) : write_profile(name, bytes, debug);
  return debug == 0 ? download(name, std::move(bytes)) : Response{.body = std::move(bytes).str()};
}

}  // namespace

Response answer_pprof(std::string_view name, const Request& request, SharedLeakCheck& leaks) {
  if (name.empty()) return index();
  if (name == "cmdline") return command_line();
  if (name == "symbol") return symbols(request);
  if (name == "profile") return record<CpuProfile>("profile", request, 30);
  if (name == "trace") return record<Trace>("trace.json", request, 1);
  for (const ProfileInfo& profile : profiles()) {
    if (profile.name == name) return named_profile(profile.name, request, leaks);
  }
  throw Refusal{404, "Unknown profile: /debug/pprof/ lists them"};
}

}  // namespace weft::diag
