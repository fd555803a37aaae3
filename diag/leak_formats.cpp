#include "diag/leak_formats.hpp"

#include <fmt/format.h>

#include <boost/algorithm/string/replace.hpp>
#include <weft/diag/profiles.hpp>

#include "base/escape.hpp"
#include "diag/json.hpp"
#include "leakcheck/report/text.hpp"

namespace weft::diag {
namespace {

Json finding_json(const LeakFinding& finding) {
  return {{"proven", finding.is_proven()},
          {"cause", name_of(finding.cause)},
          {"explanation", finding.explanation},
          {"wait_reason", finding.wait_reason},
          {"count", finding.count},
          {"growth", finding.growth},
          {"age_seconds", std::chrono::duration<double>(finding.age).count()},
          {"retained_bytes", finding.retained_bytes},
          {"blocked_at", frame_json(finding.blocked_at)},
          {"started_at", frame_json(finding.started_at)},
          {"channel_made_at", finding.channel_made_at ? frame_json(*finding.channel_made_at) : Json()},
          {"stack", json_list(finding.stack, frame_json)},
          {"labels", labels_json(finding.labels)},
          {"kept_by", finding.kept_by},
          {"left_because", finding.left_because},
          {"waits_for", finding.waits_for ? Json(*finding.waits_for) : Json()},
          {"depth", finding.depth},
          {"goroutines", finding.goroutines}};
}

std::string report_json(const LeakReport& report) {
  const Json whole{{"leaked", report.leaked},
                   {"suspects", report.suspects},
                   {"retracted", report.retracted},
                   {"reclaimed", report.reclaimed},
                   {"findings", json_list(report.findings, finding_json)}};
  return json_text(whole, 2) + '\n';
}

// One left-aligned line of a label. Graphviz reads backslashes and HTML entities even there.
std::string dot_line(std::string_view text) {
  const std::string quoted = base::escaped(base::escaped(text, base::Escape::kControls), base::Escape::kQuotes);
  return boost::replace_all_copy(quoted, "&", "&amp;") + "\\l";
}

std::string dot_place(std::string_view title, const Frame& frame) {
  return dot_line(
      fmt::format("{} {}:{} in {}", title, frame.file.substr(frame.file.rfind('/') + 1), frame.line, frame.function));
}

std::string graphviz_text(const LeakReport& report) {
  std::string text = "digraph leaks {\n  node [shape=box, fontname=\"monospace\"];\n";
  for (std::size_t i = 0; i < report.findings.size(); ++i) {
    const LeakFinding& finding = report.findings[i];
    std::string label = dot_line((finding.is_proven() ? "leaked: " : "suspect: ") + leakcheck::headline(finding)) +
                        dot_line(finding.explanation) + dot_place("blocked at", finding.blocked_at) +
                        dot_place("started at", finding.started_at);
    for (const auto& [key, value] : finding.labels) label += dot_line(fmt::format("{}={}", key, value));
    text += fmt::format("  g{} [label=\"{}\", color={}, penwidth={}];\n", i, label,
                        finding.is_proven() ? "red" : "orange", finding.depth == 0 ? 2 : 1);
    if (finding.waits_for) {
      const std::string through = finding.channel_made_at ? dot_place("channel", *finding.channel_made_at) : "";
      text += fmt::format("  g{} -> g{} [label=\"{}{}\"];\n", i, *finding.waits_for, dot_line(finding.wait_reason),
                          through);
    } else if (!finding.kept_by.empty()) {
      text += fmt::format("  k{0} [label=\"{1}\", style=dashed];\n  g{0} -> k{0} [style=dashed];\n", i,
                          dot_line(finding.kept_by));
    }
  }
  return text + "}\n";
}

}  // namespace

Profile leak_profile(const LeakReport& report) {
  Profile profile = count_profile("goroutineleak");
  profile.sample_types.push_back({"retained", "bytes"});
  profile.default_sample_type = "goroutineleak";
  for (const LeakFinding& finding : report.findings) {
    if (!finding.is_proven()) continue;
    Sample& sample = profile.samples.emplace_back();
    sample.pcs = finding.pcs;
    sample.values = {static_cast<std::int64_t>(finding.count), static_cast<std::int64_t>(finding.retained_bytes)};
    for (const auto& [key, value] : finding.labels) sample.labels.push_back({key, value});
  }
  return profile;
}

}  // namespace weft::diag

void weft::write_leaks(const LeakReport& report, std::ostream& out, LeakFormat format) {
  switch (format) {
    case LeakFormat::kText: return diag::write_or_throw(leakcheck::report_text(report, false), out);
    case LeakFormat::kColourText: return diag::write_or_throw(leakcheck::report_text(report, true), out);
    case LeakFormat::kJson: return diag::write_or_throw(diag::report_json(report), out);
    case LeakFormat::kPprof: return diag::write_pprof(diag::leak_profile(report), out);
    case LeakFormat::kGraphviz: return diag::write_or_throw(diag::graphviz_text(report), out);
  }
}
