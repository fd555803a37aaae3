#include "gc/observe/samples.hpp"

#include <cmath>

#include "base/metadata.hpp"
#include "gc/cycle/state.hpp"
#include "gc/mutator.hpp"

namespace weft::gc {
namespace {

using Entry = base::SampleTable::Entry;

struct SampledObject {
  std::uintptr_t complement = 0;  // of its address, which no scan takes for a pointer
  // Weights are whole numbers, so taking them off again leaves no rounding error.
  Entry* by_type = nullptr;
  double type_weight = 0;
  Entry* by_stack = nullptr;
  double stack_weight = 0;
  std::uint32_t cycle = 0;  // the last to begin before it was sampled
  bool is_in_use = false;
  SampledObject* next = nullptr;

  void set_in_use(bool now) {
    if (std::exchange(is_in_use, now) == now) return;
    by_type->add(0, now ? type_weight : -type_weight);
    if (by_stack != nullptr) by_stack->add(0, now ? stack_weight : -stack_weight);
  }
};

alignas(base::kCacheLine) constinit std::atomic<SampledObject*> newcomers{nullptr};
constinit base::Immortal<base::MetadataVector<SampledObject>> sampled_objects;  // the cycle's owner's

// Unwinds outside the MutatorScope, since a pause should not wait for that.
Entry& find_on_budget(base::SampleTable& table, base::SampleKey key, base::SampleBudget Mutator::*budget) {
  const base::Nanos start = base::now();
  key.labels = host().labels();
  Entry& entry = table.find_here(key);
  ((*MutatorScope()).*budget).charge(base::now() - start);
  return entry;
}

}  // namespace

void sample_allocation(const void* object, std::size_t size, const char* type, double weight) {
  const base::SampleKey key{.type = type, .size = size};
  SampledObject sampled{.complement = ~reinterpret_cast<std::uintptr_t>(object),
                        .by_type = &type_samples.find(key),
                        .type_weight = weight};
  sampled.by_type->add(weight, 0);
  const double share = is_heap_rate_exact ? 1 : MutatorScope()->heap_budget.draw(weight, base::now());
  if (share != 0) {
    sampled.stack_weight = std::round(weight * share);
    sampled.by_stack = &find_on_budget(heap_samples, key, &Mutator::heap_budget);
    sampled.by_stack->add(sampled.stack_weight, 0);
  }
  const MutatorScope no_pause;
  sampled.cycle = epoch.cycle;
  auto* newcomer = base::new_metadata<SampledObject>(sampled);
  while (!newcomers.compare_exchange_weak(newcomer->next, newcomer)) {
  }
}

void sample_assist(base::Nanos time) {
  const auto nanoseconds = static_cast<double>(time);
  const double weight = time > 0 ? MutatorScope()->assist_budget.draw(nanoseconds, base::now()) : 0;
  if (weight != 0) find_on_budget(assist_samples, {}, &Mutator::assist_budget).add(weight, weight * nanoseconds);
}

void judge_sampled_objects() {
  for (SampledObject* newcomer = newcomers.exchange(nullptr); newcomer != nullptr;) {
    sampled_objects->push_back(*newcomer);
    base::delete_metadata(std::exchange(newcomer, newcomer->next));
  }
  std::size_t kept = 0;
  for (SampledObject& sampled : *sampled_objects) {
    // One that was born during this cycle is black whether it lives or not.
    if (sampled.cycle != epoch.cycle) {
      const Object object = find_slot(~sampled.complement);
      sampled.set_in_use(object && !object.is_white());
      if (!sampled.is_in_use) continue;
    }
    (*sampled_objects)[kept++] = sampled;
  }
  sampled_objects->resize(kept);
}

}  // namespace weft::gc
