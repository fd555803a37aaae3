#include "diag/page/page.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <boost/algorithm/string/replace.hpp>
#include <cerrno>
#include <sstream>
#include <weft/diag/debug_server.hpp>
#include <weft/diag/profiles.hpp>

#include "diag/json.hpp"
#include "diag/page/verdict.hpp"
#include "diag/profile.hpp"
#include "leakcheck/report/gather.hpp"

namespace weft::diag {
namespace {

// JavaScript has no number for "none".
Json size_or_null(std::size_t bytes) { return bytes == SIZE_MAX ? Json() : Json(bytes); }

Json cycle_json(const GcCycle& cycle, const Evidence& evidence) {
  return {{"number", cycle.number},
          {"trigger", cycle.trigger},
          {"at", seconds(cycle.start - evidence.now)},
          {"procs", cycle.procs},
          {"first_pause", seconds(cycle.first_pause)},
          {"mark", seconds(cycle.mark_time)},
          {"last_pause", seconds(cycle.last_pause)},
          {"assist", seconds(cycle.assist_time)},
          {"worker", seconds(cycle.worker_time)},
          {"idle", seconds(cycle.idle_time)},
          {"throttled", seconds(cycle.throttled_time)},
          {"heap_at_start", cycle.heap_at_start},
          {"heap_at_end", cycle.heap_at_end},
          {"live", cycle.live_bytes},
          {"goal", size_or_null(cycle.goal_bytes)},
          {"predicted_work", cycle.predicted_work},
          {"actual_work", cycle.actual_work}};
}

Json pause_json(const SlowPause& pause, const Evidence& evidence) {
  return {{"at", seconds(pause.start - evidence.now)},
          {"stopping", seconds(pause.stopping)},
          {"total", seconds(pause.total)},
          {"gave_up", pause.gave_up},
          {"goroutine", pause.goroutine},
          {"site", frame_json(pause.site)},
          {"stack", json_list(pause.stack, frame_json)}};
}

Json payer_json(const AssistPayer& payer) {
  return {{"site", frame_json(payer.site)}, {"labels", labels_json(payer.labels)}, {"time", seconds(payer.time)}};
}

Json type_json(const TypeUsage& usage) { return {{"type", usage.type}, {"bytes", usage.bytes}}; }

Json suspect_json(const Suspect& suspect) {
  return {{"name", suspect.name},         {"figure", suspect.figure}, {"caption", suspect.caption},
          {"headline", suspect.headline}, {"detail", suspect.detail}, {"advice", suspect.advice}};
}

}  // namespace

std::string page_json(const Evidence& evidence) {
  return json_text(
      {{"program", program_invocation_short_name},
       {"pid", getpid()},
       {"time", seconds(std::chrono::system_clock::now().time_since_epoch())},
       {"uptime", seconds(evidence.uptime)},
       {"window", seconds(evidence.window)},
       {"procs", evidence.procs},
       {"gc_percent", evidence.gc_percent},
       {"memory_limit", size_or_null(evidence.memory_limit)},
       {"heap", evidence.gc.heap_bytes},
       {"live", evidence.gc.live_bytes},
       {"goal", size_or_null(evidence.gc.goal_bytes)},
       {"verdict", json_list(judge(evidence), suspect_json)},
       {"goroutines", evidence.goroutines.by_name},
       {"payers", json_list(evidence.payers, payer_json)},
       {"types", json_list(evidence.types, type_json)},
       {"cycles", json_list(evidence.cycles, [&](const GcCycle& cycle) { return cycle_json(cycle, evidence); })},
       {"pauses", json_list(evidence.pauses, [&](const SlowPause& pause) { return pause_json(pause, evidence); })}});
}

std::string leaks_json(const LeakReport& report) {
  std::ostringstream text;
  write_leaks(report, text, LeakFormat::kJson);
  return std::move(text).str();
}

std::string page_html(const Evidence& evidence, const LeakReport* leaks) {
  std::string json =
      fmt::format(R"({{"data":{},"leaks":{}}})", page_json(evidence), leaks != nullptr ? leaks_json(*leaks) : "null");
  boost::replace_all(json, "<", "\\u003c");  // Only a string can have one, and "</script" would end the element.
  return boost::replace_first_copy(std::string(kPageTemplate), "%JSON%", json);
}

}  // namespace weft::diag

void weft::write_debug_page(std::ostream& out) {
  const diag::Evidence evidence = diag::Witness().gather();  // First, so that it leaves out the leak cycle.
  const LeakReport leaks = leakcheck::find_proofs();
  diag::write_or_throw(diag::page_html(evidence, &leaks), out);
}
