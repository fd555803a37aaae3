#include "base/traceback.hpp"

#include <fmt/format.h>

#include <array>
#include <optional>

namespace weft::base {
namespace {

template <class Number>
void write_number(TextSink sink, fmt::format_string<Number&> format, Number number) {
  std::array<char, 64> buffer{};
  sink({buffer.data(), fmt::format_to_n(buffer.data(), buffer.size(), format, number).out});
}

void write_function(TextSink sink, const StackFrame& frame) {
  if (frame.source != nullptr) {
    write_escaped(sink, frame.source->function, Escape::kControls);
  } else {
    write_number(sink, "{:#x}", frame.pc);
  }
}

void write_place(TextSink sink, const StackFrame& frame) {
  const bool has_file = frame.source != nullptr && !frame.source->file.empty();
  sink("\n\t");
  write_escaped(sink, has_file ? std::string_view(frame.source->file) : "?", Escape::kControls);
  write_number(sink, ":{}", has_file ? frame.source->line : 0);
  if (frame.symbol != nullptr && frame.symbol->entry != 0 && !frame.inlined()) {
    write_number(sink, " +{:#x}", frame.pc + 1 - frame.symbol->entry);  // Go counts to the return address.
  }
  sink("\n");
}

void write_creator(TextSink sink, const Traceback& goroutine, FrameOptions options) {
  const std::optional<StackFrame> creator = user_stack_frame({&goroutine.creator_pc, 1}, options);
  if (!creator) return;
  sink("created by ");
  write_function(sink, *creator);
  if (goroutine.parent_id != 0) write_number(sink, " in goroutine {}", goroutine.parent_id);
  write_place(sink, *creator);
}

}  // namespace

void write_frames(TextSink sink, Pcs pcs, FrameOptions options) {
  for_each_frame(pcs, options, [&](const StackFrame& frame) {
    write_function(sink, frame);
    sink("(...)");
    write_place(sink, frame);
  });
  if (pcs.size() >= kMaxStackDepth) sink("...additional frames elided...\n");
}

void write_traceback(TextSink sink, const Traceback& goroutine, FrameOptions options) {
  write_number(sink, "goroutine {} [", goroutine.id);
  write_escaped(sink, goroutine.state, Escape::kControls);
  if (goroutine.minutes_waiting > 0) write_number(sink, ", {} minutes", goroutine.minutes_waiting);
  if (goroutine.locked_to_thread) sink(", locked to thread");
  sink("]:\n");
  write_frames(sink, goroutine.pcs, options);
  if (goroutine.creator_pc != 0) write_creator(sink, goroutine, options);
}

}  // namespace weft::base
