#include "leakcheck/proof/graph.hpp"

#include <algorithm>

#include "gc/heap/arena.hpp"

namespace weft::leakcheck {

static_assert(Graph::kGranule <= rt::kGuardBytes);

Index Graph::owner_of(std::uintptr_t address) const {
  const Index index = gc::arena.stacks.contains(address) ? stacks.find(stack_key(address)) : kNone;
  return index != kNone && sleepers[index].has_frames_at(address) ? index : kNone;
}

Index Graph::entered_by(std::uintptr_t address) const {
  const Index index = owner_of(address);
  if (index == kNone) return kNone;
  const std::span own = needs_of(sleepers[index]);
  return std::any_of(own.begin(), own.end(), [&](const Need& need) { return need.value == address; }) ? kNone : index;
}

void Cascade::saw(const std::uintptr_t* slot, std::uintptr_t word) {
  const auto place = reinterpret_cast<std::uintptr_t>(slot);
  if (const std::uint8_t rights = handle_rights(slot, word); rights != 0) {
    open(graph_.keys.find(Graph::channel_key(word & detail::kAddressMask)), rights, place);
  } else if (const Index entered = graph_.entered_by(word); entered != kNone) {
    expose(graph_.sleepers[entered], place);
  }
  run();
}

void Cascade::reached(std::uintptr_t object) {
  open(graph_.keys.find(object), kAllRights, 0);
  run();
}

void Cascade::grant(Sleeper& sleeper, std::uintptr_t witness) {
  meet_need(sleeper, witness);
  run();
}

void Cascade::release(Sleeper& sleeper) {
  wake(sleeper);
  run();
}

// With no witness, each need's own object stands in.
void Cascade::open(Index gate, std::uint8_t rights, std::uintptr_t witness) {
  if (gate == kNone) return;
  std::uint8_t* const opened = &graph_.gates[gate].opened;
  // Relaxed, like a sleeper's flags.
  if ((rights & ~__atomic_load_n(opened, __ATOMIC_RELAXED)) == 0) return;
  const int fresh = rights & ~__atomic_fetch_or(opened, rights, __ATOMIC_RELAXED);
  for (Index next = graph_.gates[gate].first_need; fresh != 0 && next != kNone; next = graph_.needs[next].next) {
    const Need& need = graph_.needs[next];
    if (need.rights == 0 || (need.rights & fresh) != 0)
      meet_need(graph_.sleepers[need.sleeper], witness != 0 ? witness : need.object);
  }
}

void Cascade::meet_need(Sleeper& sleeper, std::uintptr_t witness) {
  if (!sleeper.become(Sleeper::kReached)) return;
  sleeper.witness = witness;
  clear_obstacle(sleeper);
}

// A proof stands until the goroutine really wakes, so that no stale word that turns up later can undo it.
void Cascade::clear_obstacle(Sleeper& sleeper) {
  if (__atomic_sub_fetch(&sleeper.obstacles, 1, __ATOMIC_RELAXED) == 0 && !sleeper.was_proven) wake(sleeper);
}

void Cascade::wake(Sleeper& sleeper) {
  if (sleeper.become(Sleeper::kWakeable)) sleeper.next_woken = std::exchange(woken_, graph_.index_of(sleeper));
}

void Cascade::expose(Sleeper& sleeper, std::uintptr_t slot) {
  if (!sleeper.become(Sleeper::kExposed)) return;
  sleeper.exposed_by = slot;
  sleeper.next_exposed = std::exchange(exposed_, graph_.index_of(sleeper));
}

void Cascade::run() {
  while (woken_ != kNone || exposed_ != kNone) {
    if (woken_ != kNone) {
      Sleeper& sleeper = graph_.sleepers[woken_];
      woken_ = sleeper.next_woken;
      expose(sleeper, 0);
      for (Index next = sleeper.first_blocked; next != kNone; next = graph_.lock_edges[next].next)
        clear_obstacle(graph_.sleepers[graph_.lock_edges[next].waiter]);
    } else {
      Sleeper& sleeper = graph_.sleepers[exposed_];
      exposed_ = sleeper.next_exposed;
      on_exposed_(sleeper);
      open(sleeper.tenants, kAllRights, 0);
    }
  }
}

}  // namespace weft::leakcheck
