// A goroutine's values are managed objects, so that they are part of what it owns when the leak detector asks.
#include <pthread.h>

#include <memory>
#include <system_error>
#include <utility>
#include <weft/rt/local.hpp>

#include "rt/goroutine/goroutine.hpp"

namespace weft::rt {
namespace {

struct LocalValue {
  using InertType = LocalValue;

  std::uint64_t key;
  void (*destroy)(void* value);  // null once that has begun
  Ptr<void> value;
  Ptr<LocalValue> older;
};

// Goroutine::locals is set once, since inside blocking() it could not be overwritten without a barrier.
struct Locals {
  Ptr<LocalValue> newest;

  // A value can be found while it is being destroyed, and those that its destructor makes go next.
  void destroy() {
    while (const Ptr<LocalValue> local = newest) {
      if (local->destroy == nullptr) {
        newest = local->older;
      } else {
        std::exchange(local->destroy, nullptr)(local->value.get());
        local->key = 0;
      }
    }
  }
};

constinit thread_local Locals* thread_locals = nullptr;

// A key's destructor runs after those of thread_local objects, which may use a Local, and again if others still do.
pthread_key_t thread_exit_key() {
  static const pthread_key_t key = [] {
    pthread_key_t made{};
    const int error = pthread_key_create(&made, [](void* /*locals*/) {
      thread_locals->destroy();
      delete std::exchange(thread_locals, nullptr);
    });
    if (error != 0) throw std::system_error(error, std::generic_category(), "weft::Local: pthread_key_create");
    return made;
  }();
  return key;
}

Locals* find_locals() {
  const Goroutine* goroutine = calling_goroutine();
  return goroutine != nullptr ? static_cast<Locals*>(goroutine->locals) : thread_locals;
}

Locals& make_locals() {
  if (Locals* locals = find_locals()) return *locals;
  if (Goroutine* goroutine = calling_goroutine()) {
    const Ptr<Locals> locals = make<Locals>();
    goroutine->locals = locals.get();
    return *locals;
  }
  auto locals = std::make_unique<Locals>();
  if (pthread_setspecific(thread_exit_key(), locals.get()) != 0) throw std::bad_alloc();
  return *(thread_locals = locals.release());
}

}  // namespace
}  // namespace weft::rt

namespace weft {

// Relaxed: a key is only a number.

void* detail::find_local(const LocalKey& key) noexcept {
  const rt::Locals* locals = rt::find_locals();
  const std::uint64_t wanted = key.load(std::memory_order_relaxed);
  if (locals == nullptr || wanted == 0) return nullptr;
  for (const rt::LocalValue* local = locals->newest.get(); local != nullptr; local = local->older.get()) {
    if (local->key == wanted) return local->value.get();
  }
  return nullptr;
}

void detail::add_local(LocalKey& key, const Ptr<void>& value, void (*destroy)(void*)) {
  static constinit std::atomic<std::uint64_t> next_key{1};
  if (std::uint64_t none = 0; key.load(std::memory_order_relaxed) == none)
    key.compare_exchange_strong(none, next_key++);
  try {
    rt::Locals& locals = rt::make_locals();
    locals.newest = make<rt::LocalValue>(key.load(std::memory_order_relaxed), destroy, value, locals.newest);
  } catch (...) {
    destroy(value.get());
    throw;
  }
}

void detail::destroy_locals() noexcept {
  base::refuse_if_forked();
  if (auto* locals = static_cast<rt::Locals*>(rt::current_goroutine()->locals)) locals->destroy();
}

}  // namespace weft
