#include <string>
#include <weft/base/panic.hpp>
#include <weft/rt/synctest.hpp>

#include "rt/debug/snapshot.hpp"
#include "rt/synctest/bubble.hpp"

namespace weft::rt {
namespace {

std::string describe_deadlock(const Bubble& bubble, Bubble::Ending ending) {
  std::string text = ending == Bubble::Ending::kDeadlock
                         ? "deadlock: all goroutines in bubble are blocked\n\n"
                         : "deadlock: main bubble goroutine has exited but blocked goroutines remain\n\n";
  const Census census([&](const Goroutine& goroutine) { return bubble_of(goroutine) == &bubble; });
  write_goroutines([&](std::string_view piece) { text += piece; }, census.goroutines());
  return text;
}

void run_and_drive(FunctionRef<void()> start) {
  const Ptr<Bubble> bubble = make<Bubble>();
  {
    Ptr<Heritage> heritage = copy_heritage();
    heritage->bubble = bubble;
    const HeritageScope scope(std::move(heritage));
    start();
  }
  const Bubble::Ending ending = bubble->drive();
  if (const std::exception_ptr failure = bubble->take_failure()) std::rethrow_exception(failure);
  if (ending != Bubble::Ending::kAllExited) throw synctest::Deadlock(describe_deadlock(*bubble, ending));
}

}  // namespace
}  // namespace weft::rt

namespace weft {

void detail::run_bubble(FunctionRef<void()> start) {
  const rt::Heritage* heritage = rt::current_heritage();
  if (heritage != nullptr && heritage->bubble) throw Panic("weft::synctest::run: bubbles do not nest");
  // A goroutine takes its turn at the clock far sooner than a thread could.
  rt::current_goroutine() != nullptr ? rt::run_and_drive(start) : run([&] { rt::run_and_drive(start); });
}

void detail::run_bubble_body(FunctionRef<void()> body) {
  std::exception_ptr failure;
  try {
    body();
  } catch (...) {
    failure = std::current_exception();
  }
  rt::current_bubble()->finish(std::move(failure));
}

void synctest::wait() {
  rt::Bubble* bubble = rt::current_bubble();
  if (bubble == nullptr) throw Panic("weft::synctest::wait: the caller is not a goroutine in a bubble");
  bubble->await_rest();
}

}  // namespace weft
