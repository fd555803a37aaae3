#include <fmt/format.h>

#include <weft/gc/array.hpp>
#include <weft/rt/sync/err_group.hpp>

namespace weft {

Ptr<ErrGroup::State> ErrGroup::state() {
  Ptr<State> state = state_.load();
  while (!state) state_.compare_exchange(state, make<State>());
  return state;
}

Ptr<ErrGroup::State> ErrGroup::idle_state(const char* operation) {
  Ptr<State> state = this->state();
  if (state->tasks.state_.load(std::memory_order_acquire) >= WaitGroup::kOne)
    throw Panic(fmt::format("weft::ErrGroup::{}: tasks are running", operation));
  return state;
}

void ErrGroup::set_limit(int limit) {
  const Ptr<State> state = idle_state("set_limit");
  state->places.reset();
  if (limit >= 0) state->places.emplace(limit);
}

Context ErrGroup::derive_context(const Context& parent) {
  const Ptr<State> state = idle_state("derive_context");
  if (state->cancel) throw Panic("weft::ErrGroup::derive_context: the group has a context already");
  const std::pair<Context, Cancel> child = with_cancel(parent);
  state->cancel = child.second;
  return child.first;
}

void ErrGroup::State::fail() {
  if (error.load()) return;
  // An array is storage, which outlasts any destructor that can still call wait().
  const Array<std::exception_ptr> box = make_array<std::exception_ptr>(1);
  box[0] = std::current_exception();
  Ptr<const std::exception_ptr> none;
  if (error.compare_exchange(none, detail::PtrAccess::adopt(box.data())) && cancel) (*cancel)(box[0]);
}

void ErrGroup::State::free_place() {
  if (places) places->release();
}

void ErrGroup::State::conclude() const {
  if (cancel) (*cancel)();
  if (const Ptr<const std::exception_ptr> first = error.load()) std::rethrow_exception(*first);
}

}  // namespace weft
