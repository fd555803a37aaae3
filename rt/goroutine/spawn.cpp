#include "rt/goroutine/spawn.hpp"

#include <new>
#include <weft/rt/scheduler.hpp>
#include <weft/rt/wait_group.hpp>

#include "rt/goroutine/heritage.hpp"
#include "rt/goroutine/quarantine.hpp"
#include "rt/goroutine/registry.hpp"
#include "rt/process/exit.hpp"
#include "rt/sched/escort.hpp"
#include "rt/sched/ready.hpp"
#include "rt/sched/switch.hpp"
#include "rt/start.hpp"
#include "rt/synctest/bubble.hpp"

namespace weft::rt {
namespace {

Goroutine& owner_of(void* closure) {
  return *reinterpret_cast<Goroutine*>(static_cast<std::byte*>(closure) - offsetof(Goroutine, closure));
}

bool is_likely_checked(const Goroutine& child) {
  if (child.is_system) return false;
  if (child.id <= last_quarantined_id) return true;
  LeakScope* scope = child.heritage != nullptr ? heritage_of(child)->leak_scope.get() : nullptr;
  if (scope == nullptr || scope->clean_stacks >= kCleanStacksPerCheck)
    return is_leaky_site(child.created_at) && try_ration_clean_stack();
  scope->clean_stacks += 1;  // A lost update only gives out one more.
  return true;
}

void begin_life(Goroutine& child, const Origin& origin, std::size_t closure_bytes, std::uint8_t stack_class) {
  child.stack.size_class = stack_class;
  child.closure_bytes = static_cast<std::uint8_t>(closure_bytes);
  child.parent_id = origin.parent_id;
  child.heritage = origin.heritage;
  child.created_at = reinterpret_cast<std::uintptr_t>(origin.created_at);
  child.is_main = false;
  child.guest_frames = nullptr;
  child.account = {};
  child.status = Status::kNewborn;
  child.stack.kind = Stack::Kind::kCommon;
  if (origin.heritage != nullptr || child.id <= last_quarantined_id || is_leaky_site(child.created_at)) [[unlikely]] {
    if (is_likely_checked(child)) child.stack.kind = Stack::Kind::kClean;
    if (Bubble* bubble = bubble_of(child)) bubble->add_goroutine(child);
  }
}

template <class Fn>
void launch(Goroutine& child, Fn fn) {
  new (child.closure.data()) Fn(fn);
  detail::finish_spawn(child.closure.data(), &detail::enter_closure<Fn>);
}

template <class Fn>
void spawn_or_die(Fn fn, const Origin& origin, bool is_system, std::uint8_t stack_class = default_stack_class) {
  const base::Critical critical;
  Goroutine* child = new_goroutine(is_system);
  if (child == nullptr) base::out_of_memory("another goroutine");
  begin_life(*child, origin, sizeof fn, stack_class);
  launch(*child, fn);
}

// For one that has only its last few steps left. Until they are done a cycle would scan its stack, where stale words
// keep the garbage of the frames that have returned. For a static destructor it may have been halted short of them.
void await_end(const Goroutine& goroutine, std::uint64_t id) {
  for (base::Backoff backoff; !has_ended(goroutine, id) && !has_halted_for_exit();)
    current_goroutine() != nullptr ? yield() : backoff.wait();
}

}  // namespace

Goroutine& create_goroutine(std::size_t closure_bytes, StackSize stack, const void* created_at) {
  if (current_goroutine() == nullptr) [[unlikely]]
    ensure_started();
  const std::uint8_t size_class =
      stack.bytes == detail::kDefaultStack.bytes ? +default_stack_class : stack_class(stack.bytes);
  {
    const base::Critical critical;
    if (Goroutine* child = new_goroutine(false)) [[likely]] {
      begin_life(*child, {current_heritage(), goroutine_id(), created_at}, closure_bytes, size_class);
      return *child;
    }
  }
  throw std::bad_alloc();
}

void spawn_detached(void (*body)(void*), void* argument, const Origin& origin) {
  const auto task = [body, argument] {
    base::race::acquire(argument);
    body(argument);
  };
  spawn_or_die(task, origin, false);
}

void spawn_system(void (*body)()) { spawn_or_die(body, {nullptr, 0, __builtin_return_address(0)}, true); }

void spawn_system(void (*body)(void*), void* argument, StackSize stack) {
  spawn_or_die([body, argument] { body(argument); }, {nullptr, 0, __builtin_return_address(0)}, true,
               stack_class(stack.bytes));
}

}  // namespace weft::rt

namespace weft {

[[gnu::noinline]] void* detail::begin_spawn(std::size_t closure_bytes, StackSize stack) {
  rt::check_preemption();
  return rt::create_goroutine(closure_bytes, stack, __builtin_return_address(0)).closure.data();
}

void detail::finish_spawn(void* closure, void (*entry)(void*)) noexcept {
  rt::Goroutine& child = rt::owner_of(closure);
  child.entry = entry;
  const base::Critical critical;
  rt::ready(child);
}

void detail::cancel_spawn(void* closure) noexcept {
  const base::Critical critical;
  rt::forget_closure(rt::owner_of(closure));
  rt::free_goroutine(rt::owner_of(closure));
}

[[gnu::noinline]] void detail::run_and_wait(FunctionRef<void()> body) {
  WaitGroup finished;
  finished.add(1);
  const auto task = [body, &finished] {
    body();
    destroy_locals();
    base::race::release(&finished);
    finished.done();
  };
  rt::Goroutine& child = rt::create_goroutine(sizeof task, kDefaultStack, __builtin_return_address(0));
  child.is_main = rt::calling_goroutine() == nullptr;
  const std::uint64_t id = child.id;
  rt::launch(child, task);
  finished.wait();
  rt::await_end(child, id);
  base::race::acquire(&finished);
}

void set_stack_size(std::size_t bytes) {
  rt::ensure_started();
  rt::default_stack_class = rt::stack_class(bytes);
}

std::size_t num_goroutine() {
  const rt::GoroutineCounts counts = rt::count_goroutines();
  return counts.started - counts.ended;
}

std::uint64_t goroutine_id() {
  const rt::Goroutine* goroutine = rt::calling_goroutine();
  return goroutine != nullptr ? goroutine->id : 0;
}

}  // namespace weft
