// A function that yields values, as something to ask for them one by one.
#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>
#include <weft/rt/callback.hpp>
#include <weft/rt/optional_iterator.hpp>
#include <weft/rt/outcome.hpp>

namespace weft {

namespace rt {
class Wait;
}

namespace detail {

// A managed object. Of its two sides, the consumer and the body, one runs and owns it while the other is suspended.
struct Coroutine {
  enum Phase : std::uint8_t { kFresh, kYielded, kRunning, kStopping, kEnded };
  // Destroys the closure, after calling it unless there is no coroutine.
  using Body = void (*)(void* closure, Coroutine* coroutine);

  Ptr<void> closure;
  Body body = nullptr;
  const void* created_at = nullptr;
  rt::Wait* suspended = nullptr;
  void* value = nullptr;       // on the body's stack; null once that has ended
  std::exception_ptr failure;  // only until the consumer wakes
  Phase phase = kFresh;
};

// The caller is recorded as the creator of its goroutine.
Ptr<Coroutine> make_coroutine(Ptr<void> closure, Coroutine::Body body);
// Both sides call this one function, so that the processor predicts the returns within it. The last return differs, so
// it is made by a jump, whose target the processor can learn.
void switch_sides(Coroutine* coroutine);
void call_across_stacks(Coroutine* argument, void (*function)(Coroutine*)) asm("weft_call_across_context");

// The rare cases of next() and of a yield.
void start_coroutine(Coroutine& coroutine);
void rethrow_failure(Coroutine& coroutine);
void refuse_yield(const Coroutine& coroutine);
void stop_coroutine(Coroutine& coroutine);

}  // namespace detail

// What the body of a pull() is given.
template <class T>
class Yield {
 public:
  explicit Yield(detail::Coroutine& coroutine) noexcept : coroutine_(detail::PtrAccess::adopt(&coroutine)) {}

  // Hands over `value`, and returns once another is wanted. False means that none ever will be, so the body should end.
  [[gnu::always_inline]] bool operator()(T value) const {
    detail::Coroutine& coroutine = *coroutine_;
    if (coroutine.phase != detail::Coroutine::kRunning) [[unlikely]] {
      detail::refuse_yield(coroutine);
      return false;
    }
    coroutine.phase = detail::Coroutine::kYielded;
    coroutine.value = std::addressof(value);
    detail::call_across_stacks(&coroutine, detail::switch_sides);
    return coroutine.phase == detail::Coroutine::kRunning;
  }

 private:
  Ptr<detail::Coroutine> coroutine_;
};

// Move-only. Any goroutine or thread may use it, but only one at a time.
template <class T>
class Pull {
 public:
  class iterator;

  // One that has ended, as is one that has been moved from.
  constexpr Pull() noexcept = default;
  explicit Pull(Ptr<detail::Coroutine> coroutine) noexcept : coroutine_(std::move(coroutine)) {}
  Pull(Pull&&) noexcept = default;
  Pull& operator=(Pull&& other) noexcept {
    Pull old(std::move(other));
    coroutine_.swap(old.coroutine_);
    return *this;
  }
  ~Pull() { stop(); }  // NOLINT(bugprone-exception-escape): fatal, like any exception that leaves a goroutine

  // Runs the body up to its next yield. Empty once it has ended. Rethrows what it throws.
  [[gnu::always_inline]] std::optional<T> next() {
    detail::Coroutine* const coroutine = coroutine_.get();
    if (coroutine == nullptr) return std::nullopt;
    if (coroutine->phase == detail::Coroutine::kYielded) [[likely]] {
      coroutine->phase = detail::Coroutine::kRunning;
      detail::call_across_stacks(coroutine, detail::switch_sides);
    } else {
      detail::start_coroutine(*coroutine);
    }
    if (coroutine->value != nullptr) [[likely]]
      return std::optional<T>(std::in_place, std::move(*static_cast<T*>(coroutine->value)));
    detail::rethrow_failure(*coroutine);
    return std::nullopt;
  }

  // Makes the body's yield return false, and waits for it to end. Rethrows what it throws meanwhile.
  void stop() {
    if (coroutine_) detail::stop_coroutine(*coroutine_);
  }

  iterator begin() { return iterator(*this); }
  static iterator end() { return iterator(); }

 private:
  Ptr<detail::Coroutine> coroutine_;
};

template <class T>
class Pull<T>::iterator : public detail::OptionalIterator<iterator, T> {
 public:
  iterator() = default;
  explicit iterator(Pull& source) : source_(&source) { ++*this; }

 private:
  friend detail::OptionalIterator<iterator, T>;

  [[gnu::always_inline]] std::optional<T> fetch() const { return source_->next(); }

  Pull* source_ = nullptr;
};

// `body` takes a Yield<T>. It gets a goroutine at the first next(), and runs only while its consumer waits for it.
template <class T, class F>
[[gnu::always_inline]] inline Pull<T> pull(F&& body) {
  using Fn = std::decay_t<F>;
  static_assert(std::is_invocable_v<Fn&, Yield<T>&>, "weft::pull takes something that can be called with a Yield<T>");
  const detail::Coroutine::Body enter = [](void* closure, detail::Coroutine* coroutine) {
    Fn fn(std::move(*static_cast<Fn*>(closure)));  // So that all that a running goroutine owns is on its stack.
    static_cast<Fn*>(closure)->~Fn();
    if (coroutine == nullptr) return;
    Yield<T> yield(*coroutine);
    fn(yield);
    detail::keep_frame();
  };
  return Pull<T>(detail::make_coroutine(detail::make_unfinalized<Fn>(std::forward<F>(body)), enter));
}

}  // namespace weft
