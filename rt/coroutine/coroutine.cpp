// The suspended side waits on the Coroutine as on any sync object, which only the Pull and the body can reach. So the
// collector, the leak detector and tracebacks need no special case. No lock is needed either: only the running side
// touches the Coroutine, and it passes that on by waking the other.
#include <new>
#include <weft/base/panic.hpp>
#include <weft/rt/pull.hpp>

#include "rt/goroutine/registry.hpp"
#include "rt/goroutine/spawn.hpp"
#include "rt/sync/wait.hpp"

namespace weft::detail {
namespace {

using rt::Goroutine;
using rt::Wait;

// The waiter's value is the goroutine on the other side, for synctest and check_leaks().
class Suspension : rt::Waiter, public Wait {
 public:
  Suspension(Coroutine& coroutine, Goroutine* other)
      : Waiter{.object = &coroutine, .value = other},
        Wait(rt::WaitReason::kCoroutine, std::span(static_cast<Waiter*>(this), 1)) {
    coroutine.suspended = this;
  }
};

void run_body(void* argument) {
  Coroutine& coroutine = **static_cast<Coroutine**>(argument);
  try {
    const Ptr<void> closure = std::move(coroutine.closure);
    coroutine.body(closure.get(), &coroutine);
  } catch (...) {
    coroutine.failure = std::current_exception();
  }
  destroy_locals();
  coroutine.phase = Coroutine::kEnded;
  coroutine.value = nullptr;
  Wait& consumer = *std::exchange(coroutine.suspended, nullptr);
  consumer.claim(nullptr);
  base::race::release(consumer.race_key());
  consumer.wake();
}

[[noreturn]] void refuse_reentry() {
  throw Panic("weft::Pull: next() or stop() while its body is running, from inside it or from another goroutine");
}

}  // namespace

[[gnu::noinline]] Ptr<Coroutine> make_coroutine(Ptr<void> closure, Coroutine::Body body) {
  Ptr<Coroutine> coroutine = make_unfinalized<Coroutine>();
  coroutine->closure = std::move(closure);
  coroutine->body = body;
  coroutine->created_at = __builtin_return_address(0);
  return coroutine;
}

[[gnu::noinline]] void switch_sides(Coroutine* coroutine) {
  Wait& other = *coroutine->suspended;
  Suspension self(*coroutine, other.goroutine());
  other.claim(nullptr);
  const bool are_goroutines = self.goroutine() != nullptr && other.goroutine() != nullptr;
  if (are_goroutines && !base::race::is_on()) [[likely]]
    return self.park_in_favour_of(other);
  base::race::release(other.race_key());
  if (are_goroutines) {
    self.park_in_favour_of(other);
    base::race::acquire(self.race_key());
  } else {
    self.commit();
    other.wake();
    self.park();
  }
}

[[gnu::noinline]] void start_coroutine(Coroutine& coroutine) {
  if (coroutine.phase == Coroutine::kEnded) return;
  if (coroutine.phase != Coroutine::kFresh) refuse_reentry();
  rt::Inspection::expect_direct_switches();
  Goroutine& body = rt::create_goroutine(sizeof(void*), kDefaultStack, coroutine.created_at);
  new (body.closure.data()) Coroutine*(&coroutine);
  coroutine.phase = Coroutine::kRunning;
  Suspension self(coroutine, &body);
  self.commit();
  finish_spawn(body.closure.data(), run_body);
  self.park();
}

void rethrow_failure(Coroutine& coroutine) {
  if (coroutine.failure) std::rethrow_exception(std::exchange(coroutine.failure, nullptr));
}

void refuse_yield(const Coroutine& coroutine) {
  if (coroutine.phase != Coroutine::kStopping) throw Panic("weft::Yield: called while nobody is waiting in next()");
}

void stop_coroutine(Coroutine& coroutine) {
  switch (coroutine.phase) {
    case Coroutine::kFresh:
      coroutine.phase = Coroutine::kEnded;
      coroutine.body(coroutine.closure.get(), nullptr);
      coroutine.closure.reset();
      return;
    case Coroutine::kYielded:
      coroutine.phase = Coroutine::kStopping;
      switch_sides(&coroutine);
      return rethrow_failure(coroutine);
    case Coroutine::kRunning:
    case Coroutine::kStopping: refuse_reentry();
    case Coroutine::kEnded: return;
  }
}

}  // namespace weft::detail
