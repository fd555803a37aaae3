// Starting goroutines, and stepping out of one.
#pragma once

#include <cstddef>
#include <new>
#include <type_traits>
#include <utility>
#include <weft/base/function_ref.hpp>
#include <weft/gc/make.hpp>
#include <weft/rt/outcome.hpp>

namespace weft {

// The stack for one goroutine: from 16 KiB to 1 GiB, rounded up to a power of two. Only the pages that it touches cost
// memory.
struct StackSize {
  std::size_t bytes;
};

namespace detail {

inline constexpr std::size_t kClosureBytes = 64;
inline constexpr std::size_t kStackClosureBytes = 2048;  // A larger one runs where it is, since it might not fit.
inline constexpr StackSize kDefaultStack{~std::size_t{0}};

// Returns the place for a new goroutine's closure, which the collector scans from now on. The caller is recorded as the
// goroutine's creator. One of the other two must follow.
void* begin_spawn(std::size_t closure_bytes, StackSize stack);
void finish_spawn(void* closure, void (*entry)(void* closure)) noexcept;
void cancel_spawn(void* closure) noexcept;

// The closure moves to the goroutine's stack, so that all that a running goroutine owns is there.
template <class Fn>
void enter_closure(void* closure) {
  Fn fn(std::move(*static_cast<Fn*>(closure)));
  static_cast<Fn*>(closure)->~Fn();
  static_cast<void>(std::move(fn)());
  keep_frame();
}

// A closure too large to keep in the goroutine's record.
template <class Fn>
struct BoxedClosure {
  template <class F>
  BoxedClosure(std::in_place_t /*tag*/, F&& f) {
    static_assert(alignof(Fn) <= kMaxAlignment);
    ::new (allocate(PtrAccess::slot(box), Kind::kScanned, sizeof(Fn), "(closure)")) Fn(std::forward<F>(f));
  }
  void operator()() const {
    if constexpr (sizeof(Fn) <= kStackClosureBytes) {
      enter_closure<Fn>(box.get());
    } else {
      static_cast<void>(std::move(*box)());
      box->~Fn();
    }
  }

  Ptr<Fn> box;
};

template <class Fn, class... Args>
[[gnu::always_inline]] inline void spawn(StackSize stack, Args&&... args) {
  void* closure = begin_spawn(sizeof(Fn), stack);
  try {
    ::new (closure) Fn(std::forward<Args>(args)...);
  } catch (...) {
    cancel_spawn(closure);
    throw;
  }
  finish_spawn(closure, &enter_closure<Fn>);
}

// Destroys the calling goroutine's Local values, for those who must do so before they say that it has ended.
void destroy_locals() noexcept;

void run_and_wait(FunctionRef<void()> body);
void call_blocking(FunctionRef<void()> body);

}  // namespace detail

// Runs `f`, which may be move-only, in a new goroutine. An exception that leaves it is fatal.
template <class F>
[[gnu::always_inline]] inline void go(StackSize stack, F&& f) {
  using Fn = std::decay_t<F>;
  static_assert(std::is_invocable_v<Fn>, "weft::go takes something that can be called with no arguments");
  if constexpr (sizeof(Fn) <= detail::kClosureBytes) {
    detail::spawn<Fn>(stack, std::forward<F>(f));
  } else {
    detail::spawn<detail::BoxedClosure<Fn>>(stack, std::in_place, std::forward<F>(f));
  }
}

template <class F>
[[gnu::always_inline]] inline void go(F&& f) {
  go(detail::kDefaultStack, std::forward<F>(f));
}

// Runs `f` in a new goroutine, waits for it, and returns or rethrows what it does. Other goroutines go on afterwards.
template <class F>
std::invoke_result_t<F> run(F&& f) {
  detail::Outcome<std::invoke_result_t<F>> outcome;
  detail::run_and_wait([&] { outcome.capture(std::forward<F>(f)); });
  return outcome.take();
}

// Declares that `f` may wait in the kernel. It runs on the thread's own stack, as on a plain thread, and if it takes
// long the goroutine's P goes to another thread. errno is as `f` left it.
template <class F>
std::invoke_result_t<F> blocking(F&& f) {
  detail::Outcome<std::invoke_result_t<F>> outcome;
  detail::call_blocking([&] { outcome.capture(std::forward<F>(f)); });
  return outcome.take();
}

// Lets other goroutines run.
void yield();

}  // namespace weft
