#include "leakcheck/report/text.hpp"

#include <fmt/color.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>

#include "base/escape.hpp"
#include "base/pages.hpp"

namespace weft::leakcheck {
namespace {

constexpr int kDeepestIndent = 8;

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string size_text(std::size_t bytes) {
  const auto kib = static_cast<double>(bytes) / base::kKiB;
  return bytes < base::kMiB ? fmt::format("{:.1f} KiB", kib) : fmt::format("{:.1f} MiB", kib / base::kKiB);
}

std::string age_text(std::chrono::nanoseconds age) {
  const double seconds = std::chrono::duration<double>(age).count();
  if (seconds < 1) return fmt::format("{:.0f} ms", seconds * 1000);
  return seconds < 120 ? fmt::format("{:.1f} s", seconds) : fmt::format("{:.0f} min", seconds / 60);
}

class Writer {
 public:
  explicit Writer(bool in_colour) : in_colour_(in_colour) {}

  std::string write(const LeakReport& report) && {
    const std::string summary = report.empty() ? "no goroutine leaks"
                                               : fmt::format("{}, {}", counted(report.leaked, "leaked goroutine"),
                                                             counted(report.suspects, "suspect"));
    text_ = styled("weft: " + summary, fmt::emphasis::bold) + '\n';
    for (const LeakFinding& finding : report.findings) write(finding, report);
    if (report.reclaimed != 0) text_ += fmt::format("\n{} reclaimed\n", counted(report.reclaimed, "goroutine"));
    if (report.retracted != 0) {
      text_ += fmt::format("\n{} woke after being reported as leaked: was a pointer encoded, or kept by the kernel?\n",
                           counted(report.retracted, "goroutine"));
    }
    return std::move(text_);
  }

 private:
  void write(const LeakFinding& finding, const LeakReport& report) {
    indent_.assign(4 * static_cast<std::size_t>(std::min(finding.depth, kDeepestIndent)), ' ');
    const auto colour = finding.is_proven() ? fmt::terminal_color::red : fmt::terminal_color::yellow;
    const std::string_view verdict = finding.is_proven() ? "LEAKED" : "SUSPECT";
    const std::string growth = finding.growth != static_cast<std::ptrdiff_t>(finding.count)
                                   ? fmt::format(", {:+} since the last report", finding.growth)
                                   : "";
    text_ += fmt::format("\n{}{}{} {} for {}, {} retained{}\n", indent_, finding.depth != 0 ? "stuck behind it: " : "",
                         styled(verdict, fmt::fg(colour) | fmt::emphasis::bold),
                         styled(headline(finding), fmt::emphasis::bold), age_text(finding.age),
                         size_text(finding.retained_bytes), growth);
    text_ += fmt::format("{}  {}\n", indent_, clean(finding.explanation));

    std::string_view title = "blocked at";
    const auto first = std::find(finding.stack.begin(), finding.stack.end(), finding.blocked_at);
    for (auto frame = first; frame != finding.stack.end(); ++frame)
      row(std::exchange(title, "called by"), place(*frame));
    row("started at", place(finding.started_at));
    if (finding.channel_made_at) row("channel", place(*finding.channel_made_at));
    if (finding.waits_for && finding.depth == 0 && *finding.waits_for < report.findings.size())
      row("waits for", place(report.findings[*finding.waits_for].blocked_at));
    if (!finding.left_because.empty()) row("left alone", finding.left_because);
    if (!finding.kept_by.empty()) row("kept by", clean(finding.kept_by));
    for (const auto& [key, value] : finding.labels)
      row("label", fmt::format(R"({}="{}")", clean(key), base::escaped(value, base::Escape::kQuotes)));
  }

  void row(std::string_view title, std::string_view content) {
    text_ += fmt::format("{}  {}  {}\n", indent_, styled(fmt::format("{:<10}", title), fmt::emphasis::faint), content);
  }

  [[nodiscard]] std::string place(const Frame& frame) const {
    if (frame.file.empty()) return clean(frame.function);
    const std::string line = fmt::format("{}:{}", clean(frame.file), frame.line);
    return fmt::format("{} in {}", styled(line, fmt::fg(fmt::terminal_color::cyan)), clean(frame.function));
  }

  [[nodiscard]] std::string styled(std::string_view text, fmt::text_style style) const {
    return in_colour_ ? fmt::format(style, "{}", text) : std::string(text);
  }

  static std::string clean(std::string_view text) { return base::escaped(text, base::Escape::kControls); }

  bool in_colour_;
  std::string text_;
  std::string indent_;
};

bool wants_colour(const std::ostream& out) {
  const char* const refusal = std::getenv("NO_COLOR");
  const int descriptor = &out == &std::cout ? STDOUT_FILENO : &out == &std::cerr ? STDERR_FILENO : -1;
  return (refusal == nullptr || *refusal == '\0') && descriptor >= 0 && isatty(descriptor) != 0;
}

}  // namespace

std::string report_text(const LeakReport& report, bool in_colour) { return Writer(in_colour).write(report); }

std::string headline(const LeakFinding& finding) {
  return fmt::format("{} [{}]", counted(finding.count, "goroutine"), finding.wait_reason);
}

}  // namespace weft::leakcheck

std::ostream& weft::operator<<(std::ostream& out, const LeakReport& report) {
  return out << leakcheck::report_text(report, leakcheck::wants_colour(out));
}
