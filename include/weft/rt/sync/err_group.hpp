#pragma once

#include <exception>
#include <optional>
#include <system_error>
#include <type_traits>
#include <utility>
#include <weft/gc/atomic_ptr.hpp>
#include <weft/rt/context.hpp>
#include <weft/rt/sync/semaphore.hpp>
#include <weft/rt/unwinding.hpp>
#include <weft/rt/wait_group.hpp>

namespace weft {

// Runs tasks in goroutines, waits for them all, and keeps the first exception. Its destructor does not wait: the tasks
// go on without it.
class ErrGroup {
 public:
  using InertType = ErrGroup;

  constexpr ErrGroup() noexcept = default;

  // These two set the group up, and throw Panic while any task is running.

  // At most this many tasks run at once. A negative limit is none.
  void set_limit(int limit);
  // A child of `parent` that is cancelled when a task first throws, with that as its cause, or when wait() is over. A
  // group has only one.
  [[nodiscard]] Context derive_context(const Context& parent);

  // Waits until the limit allows it, and starts `f`.
  template <class F>
  [[gnu::always_inline]] void go(F&& f) {
    const Ptr<State> state = this->state();
    if (state->places) state->places->acquire();
    start(state, std::forward<F>(f));
  }

  // Starts `f` if the limit allows it now.
  template <class F>
  [[nodiscard, gnu::always_inline]] bool try_go(F&& f) {
    const Ptr<State> state = this->state();
    if (state->places && !state->places->try_acquire()) return false;
    start(state, std::forward<F>(f));
    return true;
  }

  // Waits until every task has ended and been destroyed, and rethrows the first exception.
  [[gnu::always_inline]] void wait() {
    const Ptr<State> state = this->state();
    state->tasks.wait();
    state->conclude();
  }

 private:
  struct State {
    using InertType = State;

    void fail();  // with the current exception
    void free_place();
    void conclude() const;

    WaitGroup tasks;
    std::optional<Semaphore> places;
    std::optional<Cancel> cancel;
    AtomicPtr<const std::exception_ptr> error;
  };

  template <class Fn>
  struct Task {
    void operator()() {
      try {
        std::move(fn)();
      } catch (const detail::Unwinding&) {
        throw;
      } catch (...) {
        state->fail();
      }
      state->free_place();
    }

    Ptr<State> state;
    Fn fn;
  };

  template <class F>
  [[gnu::always_inline]] static void start(const Ptr<State>& state, F&& f) {
    using Result = std::invoke_result_t<std::decay_t<F>>;
    static_assert(!std::is_same_v<Result, std::error_code> && !std::is_same_v<Result, std::exception_ptr>,
                  "weft::ErrGroup: a task fails by throwing, so the error that this one returns would be lost");
    try {
      state->tasks.go(Task<std::decay_t<F>>{state, std::forward<F>(f)});
    } catch (...) {
      state->free_place();
      throw;
    }
  }

  Ptr<State> state();
  Ptr<State> idle_state(const char* operation);

  AtomicPtr<State> state_;  // made on first use
};

}  // namespace weft
