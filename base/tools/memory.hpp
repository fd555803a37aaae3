// What the tools are told of memory that the runtime hands out and takes back. Without one, nothing here does anything.
#pragma once

#include <weft/base/function_ref.hpp>

#include "base/pages.hpp"
#include "base/tools/present.hpp"

namespace weft::base::tools {

// Whether a tool reports the use of memory that has been forbidden.
inline bool checks_addresses() { return follows_stacks && !has_tsan(); }

// The managed heap. Whatever it points to is no leak, and reports name the objects in it.
void declare_heap(Range heap);
// LeakSanitizer will take the words here for roots.
void declare_roots(Range range);
// What `body` allocates is no leak.
void allocate_for_good(detail::FunctionRef<void()> body);

void forbid(Range range);
// Its contents are as they were, and count as written.
void allow(Range range);

// A stack is about to get a new goroutine. Only `busiest`, which is its top, may have been forbidden.
void renew_stack(Range stack, Range busiest);

// Checks an access that the tool cannot see, as if the code at `pc` made it.
void check_read(Range range, const void* pc);
void check_write(Range range, const void* pc);

// Whether the program may not read there, as in a red zone or a freed block. What is left there is no pointer.
bool is_forbidden(std::uintptr_t address);

// Calls `visit` with a goroutine's frames, less what ASan has put between them or taken out of scope.
void visit_unpoisoned(Range range, detail::FunctionRef<void(Range)> visit);
inline void visit_used_parts(Range range, detail::FunctionRef<void(Range)> visit) {
  has_asan() ? visit_unpoisoned(range, visit) : visit(range);
}

// Whether a mapping can only be a tool's own, such as its shadow memory.
bool is_shadow(Range mapping);

// For a conservative scan, which reads words that were never written: Valgrind reports nothing of this thread
// meanwhile. It must stay on one thread, and must not last, since Valgrind warns of a thread that ends inside one.
class ReadsAnything {
 public:
  ReadsAnything() noexcept {
    if (follows_stacks) begin();
  }
  ~ReadsAnything() {
    if (follows_stacks) end();
  }
  ReadsAnything(const ReadsAnything&) = delete;
  ReadsAnything& operator=(const ReadsAnything&) = delete;

  // At exit, gives other threads a moment to leave theirs. One is often still in the call that woke this thread.
  static void await_all() noexcept;

 private:
  static void begin() noexcept;
  static void end() noexcept;
};

}  // namespace weft::base::tools
