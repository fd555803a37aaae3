#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "base/context.hpp"
#include "base/tools/memory.hpp"
#include "base/unwind.hpp"

// Keeps the call before it from becoming a jump, which would leave no frame.
#define KEEP_FRAME() asm volatile("" ::: "memory")

namespace weft::test {

using PcList = std::vector<std::uintptr_t>;

template <class Unwind>
PcList collect_pcs(Unwind unwind) {
  PcList pcs(base::kMaxStackDepth);
  pcs.resize(unwind(std::span(pcs)));
  return pcs;
}

inline PcList pcs_of(const void* context) {
  return collect_pcs([context](std::span<std::uintptr_t> pcs) { return base::unwind_suspended(context, pcs); });
}

// Runs a function on a stack of its own until it calls suspend(). The stack is reused, stale words and all.
class Coroutine {
 public:
  void start(std::function<void()> body) {
    body_ = std::move(body);
    context_ = base::make_context(top(), stack_.size(), enter);
    resume();
  }

  void resume() {
    context_ = base::switch_context(context_, this).from;
    // Tests copy the frames, and leave them for the next body to run over, so no red zone may stay.
    base::tools::allow({reinterpret_cast<std::uintptr_t>(stack_.data()), stack_.size()});
  }
  [[gnu::noinline]] void suspend() { caller_ = base::switch_context(caller_, nullptr).from; }

  [[nodiscard]] const void* context() const { return context_; }
  [[nodiscard]] const std::vector<std::byte>& stack() const { return stack_; }
  void* top() { return stack_.data() + stack_.size(); }

 private:
  // Not a lambda: AddressSanitizer would see its thunk call a function that never returns, on an unknown stack.
  static void enter(base::Transfer transfer) {
    auto& self = *static_cast<Coroutine*>(transfer.data);
    self.caller_ = transfer.from;
    self.body_();
    for (;;) self.suspend();
  }

  std::vector<std::byte> stack_{std::size_t{128} * 1024};
  std::function<void()> body_;
  void* context_ = nullptr;
  void* caller_ = nullptr;
};

}  // namespace weft::test
