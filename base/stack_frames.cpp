#include "base/stack_frames.hpp"

#include <algorithm>
#include <array>

namespace weft::base {
namespace {

using Symbols = std::span<const Symbol* const>;

// Whether weft made the call that led to a frame, directly or through the standard library.
bool called_by_weft(Symbols symbols, std::size_t depth, std::size_t inline_index) {
  for (std::size_t next = inline_index + 1; depth < symbols.size() && symbols[depth] != nullptr; ++depth, next = 0) {
    for (const SourceFrame& caller : std::span(symbols[depth]->frames).subspan(next)) {
      if (caller.origin != Origin::kSystem) return caller.origin != Origin::kUser;
    }
  }
  return false;
}

bool is_runtime(Symbols symbols, std::size_t depth, std::size_t inline_index) {
  const Origin origin = symbols[depth]->frames[inline_index].origin;
  return origin == Origin::kWeftInternal || (origin != Origin::kUser && called_by_weft(symbols, depth, inline_index));
}

// Tells whether there was anything to visit.
bool visit_frames(Pcs pcs, Symbols symbols, bool hide_runtime, FunctionRef<void(const StackFrame&)> visit) {
  bool visited = false;
  for (std::size_t depth = 0; depth < symbols.size(); ++depth) {
    const Symbol* symbol = symbols[depth];
    for (std::size_t i = 0; i < (symbol != nullptr ? symbol->frames.size() : 1); ++i) {
      if (hide_runtime && symbol != nullptr && is_runtime(symbols, depth, i)) continue;
      visit({depth, pcs[depth], symbol, symbol != nullptr ? &symbol->frames[i] : nullptr});
      visited = true;
    }
  }
  return visited;
}

}  // namespace

void for_each_frame(Pcs pcs, FrameOptions options, FunctionRef<void(const StackFrame&)> visit) {
  pcs = pcs.first(std::min(pcs.size(), kMaxStackDepth));
  if (!options.dying) preload_symbols(pcs);
  std::array<const Symbol*, kMaxStackDepth> storage{};
  std::ranges::transform(pcs, storage.begin(),
                         [&](std::uintptr_t pc) { return options.dying ? symbolize_while_dying(pc) : &symbolize(pc); });
  const Symbols symbols(storage.data(), pcs.size());
  if (!visit_frames(pcs, symbols, options.hide_runtime, visit)) visit_frames(pcs, symbols, false, visit);
}

std::vector<Frame> stack_frames(Pcs pcs, FrameOptions options) {
  std::vector<Frame> frames;
  for_each_frame(pcs, options, [&](const StackFrame& frame) {
    if (frame.source != nullptr) frames.push_back(static_cast<const Frame&>(*frame.source));
  });
  return frames;
}

std::optional<StackFrame> user_stack_frame(Pcs pcs, FrameOptions options) {
  const auto is_users = [](const StackFrame& frame) {
    return frame.source != nullptr && frame.source->origin == Origin::kUser;
  };
  std::optional<StackFrame> best;
  for_each_frame(pcs, options, [&](const StackFrame& frame) {
    if (!best || (!is_users(*best) && is_users(frame))) best = frame;
  });
  return best;
}

Frame user_frame(Pcs pcs) {
  const std::optional<StackFrame> frame = user_stack_frame(pcs, {});
  return frame ? static_cast<const Frame&>(*frame->source) : Frame{};
}

}  // namespace weft::base
