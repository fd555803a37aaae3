// Each C type is room for the C++ one.
#include <weft/rt/sync/cond.hpp>
#include <weft/rt/sync/once.hpp>
#include <weft/rt/sync/rw_mutex.hpp>
#include <weft/rt/sync/semaphore.hpp>
#include <weft/rt/wait_group.hpp>

#include "base/tools/race.hpp"
#include "capi/contexts.hpp"
#include "capi/errors.hpp"

using namespace weft;
using namespace weft::capi;

namespace {

template <class T, class Room>
T& as(Room* room) {
  static_assert(sizeof(T) <= sizeof(Room));
  static_assert(alignof(T) <= alignof(Room) && detail::is_inert<T>());
  return *reinterpret_cast<T*>(required(room, "weft: the lock, condition, group, once or semaphore"));
}

// The C++ types' inline paths are compiled here, where ThreadSanitizer does not see their atomics.
using base::race::acquire;
template <class T>
T& released(T& object) {
  base::race::release(&object);
  return object;
}

}  // namespace

weft_status weft_mutex_lock(weft_mutex* mutex) {
  return guarded([&] {
    as<Mutex>(mutex).lock();
    acquire(mutex);
  });
}

bool weft_mutex_try_lock(weft_mutex* mutex) {
  return guarded([&] {
    const bool has_locked = as<Mutex>(mutex).try_lock();
    if (has_locked) acquire(mutex);
    return has_locked;
  });
}

weft_status weft_mutex_unlock(weft_mutex* mutex) {
  return guarded([&] { released(as<Mutex>(mutex)).unlock(); });
}

weft_status weft_rw_mutex_lock(weft_rw_mutex* mutex) {
  return guarded([&] { as<RWMutex>(mutex).lock(); });
}

weft_status weft_rw_mutex_unlock(weft_rw_mutex* mutex) {
  return guarded([&] { as<RWMutex>(mutex).unlock(); });
}

weft_status weft_rw_mutex_lock_shared(weft_rw_mutex* mutex) {
  return guarded([&] { as<RWMutex>(mutex).lock_shared(); });
}

weft_status weft_rw_mutex_unlock_shared(weft_rw_mutex* mutex) {
  return guarded([&] { as<RWMutex>(mutex).unlock_shared(); });
}

weft_status weft_cond_wait(weft_cond* cond, weft_mutex* mutex) {
  std::unique_lock<Mutex> lock;
  const weft_status status = guarded([&] {
    lock = std::unique_lock(as<Mutex>(mutex), std::adopt_lock);
    as<Cond>(cond).wait(lock);
  });
  lock.release();
  return status;
}

weft_status weft_cond_notify_one(weft_cond* cond) {
  return guarded([&] { as<Cond>(cond).notify_one(); });
}

weft_status weft_cond_notify_all(weft_cond* cond) {
  return guarded([&] { as<Cond>(cond).notify_all(); });
}

weft_status weft_wait_group_add(weft_wait_group* group, int delta) {
  return guarded([&] { released(as<WaitGroup>(group)).add(delta); });
}

weft_status weft_wait_group_done(weft_wait_group* group) { return weft_wait_group_add(group, -1); }

weft_status weft_wait_group_wait(weft_wait_group* group) {
  return guarded([&] {
    as<WaitGroup>(group).wait();
    acquire(group);
  });
}

weft_status weft_once_call(weft_once* once, weft_function function, void* argument) {
  return guarded([&] {
    required(function, "weft_once_call: the function");
    as<Once>(once).call([&] { function(argument); });
    acquire(once);
  });
}

weft_status weft_semaphore_init(weft_semaphore* semaphore, size_t size) {
  return guarded([&] { new (&as<Semaphore>(semaphore)) Semaphore(size); });
}

weft_status weft_semaphore_acquire(weft_semaphore* semaphore, const weft_context* context, size_t units) {
  return guarded([&] {
    try {
      Semaphore& target = as<Semaphore>(semaphore);
      context != nullptr ? target.acquire(context_of(context), units) : target.acquire(units);
      return WEFT_OK;
    } catch (const std::system_error& error) {
      if (error.code() != context_of(context).err()) throw;
      return weft_context_status(context);
    }
  });
}

bool weft_semaphore_try_acquire(weft_semaphore* semaphore, size_t units) {
  return guarded([&] { return as<Semaphore>(semaphore).try_acquire(units); });
}

weft_status weft_semaphore_release(weft_semaphore* semaphore, size_t units) {
  return guarded([&] { as<Semaphore>(semaphore).release(units); });
}
