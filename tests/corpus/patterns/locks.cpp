// Channels with locks, lock order, Cond and WaitGroup.
#include <array>
#include <memory>

#include "tests/corpus/patterns/corpus.hpp"

namespace weft::corpus {
namespace {

struct Shared {
  Mutex mutex;
  Mutex other;
  RWMutex table;
  Cond changed;
  WaitGroup group;
  Chan<int> events;
  int count = 0;
};

void touch(Mutex& mutex) { const std::lock_guard lock(mutex); }

// Channel with lock.

PROGRAM(send_under_the_receivers_lock, .leaked = 2) {
  const auto state = make<Shared>();
  std::unique_lock lock(state->mutex);
  go([state] {
    touch(state->mutex);
    state->events.recv();
  });
  if (fixed) lock.unlock();
  state->events.send(1);
}

PROGRAM(stop_waits_under_the_workers_lock, .leaked = 2) {
  const auto state = make<Shared>();
  std::unique_lock lock(state->mutex);
  go([state] {
    touch(state->mutex);
    state->events.close();
  });
  if (fixed) lock.unlock();
  state->events.recv();
}

PROGRAM(broadcast_to_a_subscriber_that_left, .leaked = 2) {
  const auto state = make<Shared>();
  const std::shared_lock lock(state->table);
  go([state] { const std::lock_guard unsubscribe(state->table); });
  fixed ? static_cast<void>(state->events.try_send(1)) : state->events.send(1);
}

PROGRAM(leak_holds_a_global_lock, .leaked = 4) {
  static Mutex mutex;
  const std::lock_guard lock(mutex);
  for (int i = 0; i < 3; ++i) go([] { touch(mutex); });
  Chan<int>(fixed ? 1 : 0).send(1);
}

PROGRAM(token_is_not_given_back, .leaked = 1) {
  const Chan<int> tokens(2);
  for (int i = 0; i < 3; ++i) {
    go([tokens, fixed] {
      tokens.send(0);
      if (fixed) tokens.recv();
    });
  }
}

PROGRAM(semaphore_is_not_released, .leaked = 2) {
  const auto places = make<Semaphore>(1);
  for (int i = 0; i < 3; ++i) {
    go([places, fixed] {
      places->acquire();
      if (fixed) places->release();
    });
  }
}

PROGRAM(holder_waits_on_a_global_channel, .suspects = 2) {
  static Sender<int> ready;
  const auto state = make<Shared>();
  ready = state->events;
  go([state] {
    const std::lock_guard lock(state->mutex);
    go([state] { touch(state->mutex); });
    state->events.recv();
  });
  if (fixed) ready.close();
}

// Lock order.

PROGRAM(method_locks_again, .leaked = 1) {
  static Mutex mutex;
  std::unique_lock lock(mutex);
  if (fixed) lock.unlock();
  touch(mutex);
}

PROGRAM(continue_skips_the_unlock, .leaked = 1) {
  Mutex mutex;
  for (int i = 0; i < 2; ++i) {
    mutex.lock();
    if (i == 0 && !fixed) continue;
    mutex.unlock();
  }
}

PROGRAM(exception_skips_the_unlock, .leaked = 1) {
  static Mutex mutex;
  recover([&] {
    mutex.lock();
    const Defer unlock([&] { fixed ? mutex.unlock() : void(); });
    fail();
  });
  go([] { touch(mutex); });
}

// Without the fix, each takes its first lock before any takes its second.
void lock_both(Mutex& first, Mutex& second, WaitGroup& all, bool in_address_order) {
  const bool swaps = in_address_order && &second < &first;
  const std::lock_guard lock(swaps ? second : first);
  if (!in_address_order) meet(all);
  touch(swaps ? first : second);
}

PROGRAM(transfers_in_opposite_directions, .leaked = 2) {
  static Ptr<Shared> bank;
  const Ptr<Shared> state = bank = make<Shared>();
  state->group.add(2);
  go([state, fixed] { lock_both(state->mutex, state->other, state->group, fixed); });
  go([state, fixed] { lock_both(state->other, state->mutex, state->group, fixed); });
}

PROGRAM(dining_philosophers, .leaked = 5) {
  struct Table {
    std::array<Mutex, 5> forks;
    WaitGroup seated;
  };
  const auto table = std::make_shared<Table>();
  table->seated.add(5);
  for (std::size_t i = 0; i < 5; ++i)
    go([=] { lock_both(table->forks[i], table->forks[(i + 1) % 5], table->seated, fixed); });
}

PROGRAM(upgrading_a_read_lock, .leaked = 1) {
  static RWMutex table;
  std::shared_lock reading(table);
  if (fixed) reading.unlock();
  const std::lock_guard writing(table);
}

PROGRAM(getter_called_by_a_writer, .leaked = 1) {
  static RWMutex table;
  std::unique_lock writing(table);
  if (fixed) writing.unlock();
  const std::shared_lock reading(table);
}

PROGRAM(writer_between_two_reads, .leaked = 2) {
  static RWMutex table;
  const std::shared_lock outer(table);
  go([] { const std::lock_guard writing(table); });
  run([] { await_writer(table); });
  if (!fixed) const std::shared_lock inner(table);
}

PROGRAM(initialiser_needs_itself, .leaked = 1) {
  static std::array<Once, 3> onces;
  onces[fixed ? 1 : 0].call([&] { onces[fixed ? 2 : 0].call([] {}); });
}

// Cond.

void await_count(const Ptr<Shared>& state) {
  std::unique_lock lock(state->mutex);
  state->group.done();
  state->changed.wait(lock, [&] { return state->count != 0; });
}

// Returns once they are all waiting.
Ptr<Shared> start_waiters(int count) {
  Ptr<Shared> state = make<Shared>();
  state->group.add(count);
  for (int i = 0; i < count; ++i) go([state] { await_count(state); });
  state->group.wait();
  touch(state->mutex);
  return state;
}

void set_count(Shared& state) {
  const std::lock_guard lock(state.mutex);
  state.count = 1;
}

PROGRAM(close_does_not_notify, .leaked = 2) {
  const Ptr<Shared> state = start_waiters(2);
  set_count(*state);
  if (fixed) state->changed.notify_all();
}

PROGRAM(one_is_notified_instead_of_all, .leaked = 2) {
  const Ptr<Shared> state = start_waiters(3);
  set_count(*state);
  fixed ? state->changed.notify_all() : state->changed.notify_one();
}

PROGRAM(notified_without_a_change, .leaked = 1) {
  const Ptr<Shared> state = start_waiters(1);
  if (fixed) set_count(*state);
  state->changed.notify_all();
}

PROGRAM(notified_before_the_wait, .leaked = 1) {
  Shared state;
  set_count(state);
  state.changed.notify_one();
  std::unique_lock lock(state.mutex);
  if (!fixed || state.count == 0) state.changed.wait(lock);
}

PROGRAM(waiting_with_a_second_lock_held, .leaked = 2) {
  const auto state = make<Shared>();
  std::unique_lock outer(state->other);
  go([state] {
    touch(state->other);
    set_count(*state);
    state->changed.notify_one();
  });
  if (fixed) outer.unlock();
  state->group.add(1);
  await_count(state);
}

PROGRAM(global_cond_is_never_notified, .suspects = 1) {
  static Ptr<Shared> state;
  state = start_waiters(1);
  set_count(*state);
  if (fixed) state->changed.notify_all();
}

// WaitGroup.

PROGRAM(error_path_skips_done, .leaked = 1) {
  WaitGroup group;
  group.add(3);
  for (int i = 0; i < 3; ++i) {
    go([&group, i, fixed] {
      if (i != 1 || fixed) group.done();
    });
  }
  group.wait();
}

PROGRAM(counting_a_task_that_is_skipped, .leaked = 1) {
  const auto group = make<WaitGroup>();
  group->add(fixed ? 2 : 3);
  for (int i = 0; i < 2; ++i) go([group] { group->done(); });
  go([group] { group->wait(); });
}

PROGRAM(wait_inside_the_loop, .leaked = 1) {
  WaitGroup group;
  group.add(2);
  for (int i = 0; i < 2; ++i) {
    go([&] { group.done(); });
    if (!fixed) group.wait();
  }
  group.wait();
}

PROGRAM(wait_before_reading_the_results, .leaked = 4) {
  WaitGroup group;
  const Chan<int> results(fixed ? 3 : 0);
  for (int i = 0; i < 3; ++i) group.go([&, i] { results.send(i); });
  group.wait();
}

PROGRAM(member_waits_for_its_own_group, .leaked = 1) {
  const auto group = make<WaitGroup>();
  group->add(1);
  go([group, fixed] {
    if (fixed) group->done();
    group->wait();
  });
}

PROGRAM(wait_under_the_members_lock, .leaked = 3) {
  Mutex mutex;
  WaitGroup group;
  std::unique_lock lock(mutex);
  for (int i = 0; i < 2; ++i) group.go([&] { touch(mutex); });
  if (fixed) lock.unlock();
  group.wait();
}

PROGRAM(err_group_task_ignores_the_failure, .leaked = 2) {
  ErrGroup group;
  const Context context = group.derive_context(Context());
  const Chan<int> rows;
  group.go([rows, context = fixed ? context : Context()] { rows.send(context, 1); });
  group.go(fail);
  recover([&] { group.wait(); });
}

PROGRAM(err_group_task_needs_a_second_place, .leaked = 2) {
  ErrGroup group;
  group.set_limit(fixed ? 2 : 1);
  group.go([&] { group.go([] {}); });
  group.wait();
}

PROGRAM(global_group_is_one_short, .suspects = 1) {
  static WaitGroup group;
  group.add(1);
  go([] { group.wait(); });
  if (fixed) group.done();
}

}  // namespace
}  // namespace weft::corpus
