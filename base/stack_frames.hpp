// A stack as people should see it.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include <weft/base/function_ref.hpp>
#include "base/symbols.hpp"

namespace weft::base {

struct FrameOptions {
  // Leaves out what happens inside weft: of each run of frames between the user's own, only the operation that the
  // user called remains. A stack that would lose every frame is shown whole.
  bool hide_runtime = true;
  // Uses symbolize_while_dying().
  bool dying = false;
};

struct StackFrame {
  std::size_t depth;  // The index of its PC, which inlined frames share.
  std::uintptr_t pc;
  const Symbol* symbol;  // These two are null only when dying, if the lookup failed.
  const SourceFrame* source;

  [[nodiscard]] bool inlined() const { return symbol != nullptr && source != &symbol->frames.back(); }
};

// Visits the frames of the first kMaxStackDepth PCs, innermost first. Allocates only to look up new symbols.
void for_each_frame(Pcs pcs, FrameOptions options, FunctionRef<void(const StackFrame&)> visit);

std::vector<Frame> stack_frames(Pcs pcs, FrameOptions options = {});

// The line to blame: the innermost frame of the user's, or else the first that is shown. Blank for an empty stack.
Frame user_frame(Pcs pcs);
std::optional<StackFrame> user_stack_frame(Pcs pcs, FrameOptions options);

}  // namespace weft::base
