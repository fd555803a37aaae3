#include "rt/sched/processor.hpp"

#include <fmt/format.h>

#include <array>
#include <mutex>
#include <stdexcept>
#include <weft/rt/scheduler.hpp>

#include "base/metadata.hpp"
#include "base/settings.hpp"
#include "rt/sched/idle.hpp"
#include "rt/sched/switch.hpp"
#include "rt/start.hpp"

namespace weft::rt {
namespace {

constinit std::array<Processor*, base::kMaxProcs> processors{};
constinit std::atomic<std::size_t> made{0};  // Release and acquire publish the entries before it.
constinit base::SpinLock resize_lock;
constinit bool is_users_choice = false;

}  // namespace

std::span<Processor* const> all_processors() { return {processors.data(), made.load(std::memory_order_acquire)}; }

// No pause is needed: each surplus P's holder puts it away at its next safepoint.
void resize_processors(int count, bool by_user) {
  const base::Critical critical;
  const std::lock_guard lock(resize_lock);
  if (is_users_choice && !by_user) return;
  is_users_choice = by_user;
  if (count == procs) return;
  for (std::size_t id = made; id < static_cast<std::size_t>(count); ++id) {
    processors[id] = base::new_metadata<Processor>(static_cast<int>(id));
    processors[id]->is_put_away = true;
    made.store(id + 1, std::memory_order_release);
  }
  set_procs(count);
  for (Processor* processor : all_processors().subspan(static_cast<std::size_t>(count))) processor->interrupt();
}

void set_halted(bool halted) {
  const base::Critical critical;
  const std::lock_guard lock(resize_lock);
  is_halted = halted;
  set_procs(procs);
  for (Processor* processor : all_processors()) processor->interrupt();
}

}  // namespace weft::rt

int weft::max_procs() {
  rt::ensure_started();
  return rt::procs;
}

void weft::set_max_procs(int procs) {
  if (procs < 1 || procs > base::kMaxProcs) {
    throw std::invalid_argument(fmt::format("weft::set_max_procs({}): the range is 1 to {}", procs, base::kMaxProcs));
  }
  rt::ensure_started();
  rt::resize_processors(procs, true);
  {
    const base::Critical critical;
    rt::wake_processor();
  }
  rt::check_preemption();
}
