// The trace as Trace Event JSON. Each P, and each thread that did something with no P, is a track of slices.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <stdexcept>
#include <unordered_map>
#include <weft/diag/trace.hpp>

#include "base/escape.hpp"
#include "base/stack_frames.hpp"
#include "diag/profile.hpp"
#include "gc/cycle/marking.hpp"
#include "gc/observe/trace.hpp"
#include "rt/observe/status.hpp"
#include "rt/start.hpp"

namespace weft::diag {
namespace {

using base::Nanos;
using gc::trace::Event;
using gc::trace::Kind;
using rt::Status;

constexpr std::size_t kLeastBytes = 64 * base::kKiB;

constinit std::atomic<bool> is_taken{false};

// The format's processes and threads. Thread ids must differ between processes, and the kernel's stay below 2^22.
enum Group : std::uint8_t { kCollector = 1, kProcessors, kThreads };
using Track = std::pair<Group, int>;
constexpr int kFirstOwnId = 1 << 23;
constexpr Track kMarkingTrack{kCollector, kFirstOwnId - 2};
constexpr Track kPauseTrack{kCollector, kFirstOwnId - 1};

Track processor_track(int lane) { return {kProcessors, kFirstOwnId + lane - 1}; }
Track track_of(const Event& event) {
  return event.lane != 0 ? processor_track(event.lane) : Track{kThreads, event.thread};
}

std::string name_of(Track track) {
  if (track.first == kCollector) return track == kPauseTrack ? "Pauses" : "Marking";
  return track.first == kThreads ? fmt::format("Thread {}", track.second)
                                 : fmt::format("P{}", track.second - kFirstOwnId);
}

std::string_view name_of(gc::Role role) {
  switch (role) {
    case gc::Role::kAssist: return "GC assist";
    case gc::Role::kDedicated: return "GC worker (dedicated)";
    case gc::Role::kFractional: return "GC worker (fractional)";
    case gc::Role::kIdle: break;
  }
  return "GC worker (idle)";
}

std::string_view outcome_of(const Event& stop) {
  switch (static_cast<Status>(stop.code)) {
    case Status::kDead: return "exit";
    case Status::kRunnable: return "runnable";
    case Status::kSyscall: return "syscall";
    default: return describe(static_cast<rt::WaitReason>(stop.detail));
  }
}

// As the inside of a JSON string.
std::string escaped(std::string_view text) {
  const std::string quoted = nlohmann::json(base::escaped(text, base::Escape::kInvalidUtf8)).dump();
  return quoted.substr(1, quoted.size() - 2);
}

double microseconds(Nanos time) { return static_cast<double>(time) / base::kMicrosecond; }

class TraceWriter {
 public:
  TraceWriter(const gc::trace::Recording& recording, std::ostream& out) : recording_(recording), out_(out) {}

  void write() {
    text_ = fmt::format(R"({{"displayTimeUnit":"ns","otherData":{{"ran_out_of_room":{}}},"traceEvents":[)",
                        recording_.ran_out);
    for (const Event& event : recording_.events) add(event);
    while (!runs_.empty()) end_run(runs_.begin()->first, recording_.end, "still running");
    while (!calls_.empty()) end_call(calls_.begin()->first, recording_.end);
    for (const Track& track : tracks_) text_ += metadata("thread_name", track, name_of(track)) + ",";
    text_ += fmt::format("{},{},{}]}}\n", metadata("process_name", {kCollector, 0}, "Collector"),
                         metadata("process_name", {kProcessors, 0}, "Processors"),
                         metadata("process_name", {kThreads, 0}, "Threads with no P"));
    write_or_throw(text_, out_);
  }

 private:
  struct Run {
    const Event* start;
    const Event* wake;  // null if the trace does not show it
  };
  struct Creator {
    std::string function;
    std::string place;
  };

  static std::string metadata(std::string_view kind, Track track, std::string_view name) {
    return fmt::format(
        "\n"
        R"({{"ph":"M","name":"{}","pid":{},"tid":{},"args":{{"name":"{}"}}}})",
        kind, +track.first, track.second, name);
  }

  // The fields that put a slice at one end of a wake-up's arrow.
  std::string arrow(const Event& wake, std::string_view end) const {
    return fmt::format(R"(,"bind_id":"{:#x}","flow_{}":true)", &wake - recording_.events.data() + 1, end);
  }

  void slice(Track track, std::string_view name, Nanos start, Nanos end, std::string_view args,
             std::string_view more = {}) {
    if (end < recording_.begin) return;
    start = std::max(start, recording_.begin);
    tracks_.insert(track);
    fmt::format_to(std::back_inserter(text_),
                   "\n"
                   R"({{"ph":"X","name":"{}","pid":{},"tid":{},"ts":{:.3f},"dur":{:.3f},"args":{{{}}}{}}},)",
                   name, +track.first, track.second, microseconds(start - recording_.begin),
                   microseconds(std::min(end, recording_.end) - start), args, more);
    if (text_.size() > 256 * base::kKiB) write_or_throw(std::exchange(text_, {}), out_);
  }

  const Creator& creator(std::int64_t return_address) {
    const auto [entry, is_new] = creators_.try_emplace(return_address);
    if (is_new) {
      const std::uintptr_t pc = base::call_site(reinterpret_cast<const void*>(return_address));
      const Frame frame = base::user_frame(std::span(&pc, 1));
      entry->second = {escaped(frame.function), escaped(fmt::format("{}:{}", frame.file, frame.line))};
    }
    return entry->second;
  }

  void begin_run(const Event& event) {
    // A goroutine is made current again after each errand, such as an assist.
    const auto current = runs_.find(event.lane);
    if (current != runs_.end() && current->second.start->subject == event.subject) return;
    end_run(event.lane, event.time, "");
    end_call(event.subject, event.time);
    const auto wake = wakes_.extract(event.subject);
    runs_[event.lane] = {&event, wake ? wake.mapped() : nullptr};
  }

  void end_run(int lane, Nanos time, std::string_view outcome) {
    const auto run = runs_.extract(lane);
    if (!run) return;
    const auto [start, wake] = run.mapped();
    const Creator& made_by = creator(start->detail);
    std::string args =
        fmt::format(R"("goroutine":{},"created_at":"{}","then":"{}")", start->subject, made_by.place, outcome);
    if (wake != nullptr) args += fmt::format(R"(,"runnable_ns":{})", start->time - wake->time);
    slice(processor_track(lane), fmt::format("G{} {}", start->subject, made_by.function), start->time, time, args,
          wake != nullptr && wake->kind == Kind::kWake ? arrow(*wake, "in") : "");
  }

  void end_call(std::uint64_t goroutine, Nanos time) {
    if (const auto call = calls_.extract(goroutine)) {
      slice({kThreads, call.mapped()->thread}, fmt::format("G{} syscall", goroutine), call.mapped()->time, time,
            fmt::format(R"("goroutine":{})", goroutine));
    }
  }

  void note_runnable(const Event& event) {
    if (event.time >= recording_.begin) wakes_[event.subject] = &event;
  }

  void add(const Event& event) {
    switch (event.kind) {
      case Kind::kRun: return begin_run(event);
      case Kind::kStop:
        if (static_cast<Status>(event.code) == Status::kSyscall) calls_[event.subject] = &event;
        if (static_cast<Status>(event.code) == Status::kRunnable) note_runnable(event);
        return end_run(event.lane, event.time, outcome_of(event));
      case Kind::kWake:
        end_call(event.subject, event.time);
        note_runnable(event);
        return slice(track_of(event), static_cast<Status>(event.code) == Status::kNewborn ? "go" : "wake", event.time,
                     event.time, fmt::format(R"("goroutine":{})", event.subject), arrow(event, "out"));
      case Kind::kShift:
        return slice(track_of(event), name_of(static_cast<gc::Role>(event.code)), event.time, event.detail,
                     fmt::format(R"("scanned_bytes":{})", event.subject));
      case Kind::kPause:
        return slice(kPauseTrack, event.code != 0 ? "Pause" : "Pause (given up)", event.time, event.detail, "");
      case Kind::kMarking:
        return slice(kMarkingTrack, "GC mark", event.time, event.detail, fmt::format(R"("cycle":{})", event.subject));
    }
  }

  const gc::trace::Recording& recording_;
  std::ostream& out_;
  std::string text_;
  std::set<Track> tracks_;
  std::map<int, Run> runs_;  // by lane
  // By goroutine: what made it runnable, or began its system call.
  std::unordered_map<std::uint64_t, const Event*> wakes_;
  std::unordered_map<std::uint64_t, const Event*> calls_;
  std::unordered_map<std::int64_t, Creator> creators_;
};

}  // namespace
}  // namespace weft::diag

namespace weft {

Trace::Trace(TraceOptions options) {
  if (options.max_bytes < diag::kLeastBytes) {
    throw std::invalid_argument(
        fmt::format("weft::Trace: max_bytes is {}; it must be {} or more", options.max_bytes, diag::kLeastBytes));
  }
  rt::ensure_started();
  if (diag::is_taken.exchange(true)) throw std::logic_error("weft::Trace: another trace is running");
  try {
    gc::trace::start(options.max_bytes, options.flight_recorder);
  } catch (...) {
    diag::is_taken = false;
    throw;
  }
  rt::set_observer(rt::kTracer, true);
  // Goroutines that are running already show themselves as they go on from a pause.
  gc::host().aside([] { gc::pause([] {}); });
}

Trace::~Trace() {
  rt::set_observer(rt::kTracer, false);
  gc::trace::stop();
  diag::is_taken = false;
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static): only while a Trace exists is there anything to read
void Trace::write(std::ostream& out) const { diag::TraceWriter(gc::trace::read(), out).write(); }

}  // namespace weft
