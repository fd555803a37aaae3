#include "gc/cycle/assist.hpp"

#include <algorithm>
#include <weft/gc/collector.hpp>

#include "gc/cycle/marking.hpp"
#include "gc/cycle/pacing.hpp"
#include "gc/observe/samples.hpp"

namespace weft::gc {
namespace {

// A debtor pays at least this much at once, so that getting to the work costs little next to the work.
constexpr double kLeastWork = 64 * base::kKiB;
// More than this is paid in instalments, with a safepoint after each.
constexpr double kMostWork = 1 * base::kMiB;
// Work or credit usually turns up sooner than a parked goroutine could be woken.
constexpr base::Nanos kSpin = 20 * base::kMicrosecond;

std::size_t take_credit(std::size_t wanted) {
  for (std::int64_t credit = state.credit; credit > 0;) {
    const std::int64_t taken = std::min(credit, static_cast<std::int64_t>(wanted));
    if (state.credit.compare_exchange_weak(credit, credit - taken)) return static_cast<std::size_t>(taken);
  }
  return 0;
}

void await(FunctionRef<bool()> ready) {
  for (const base::Nanos until = base::now() + kSpin; base::now() < until; base::relax_cpu()) {
    if (ready() || pause_wanted()) return;
  }
  host().wait(Event::kMarking, ready, base::kNever);
}

}  // namespace

void assist(std::size_t bytes) {
  Account& account = host().account();
  const std::uint32_t cycle = epoch.cycle;
  if (account.cycle != cycle) account.assist_bytes = 0;
  account.cycle = cycle;
  account.assist_bytes -= static_cast<std::int64_t>(bytes);

  const auto is_excused = [&] { return !epoch.marking || epoch.cycle != cycle || pacing::plan.limited; };
  while (account.assist_bytes < 0 && !is_excused()) {
    const double ratio = pacing::plan.assist_ratio;
    const double owed = static_cast<double>(-account.assist_bytes) * ratio;
    const auto wanted = static_cast<std::size_t>(std::clamp(owed, kLeastWork, kMostWork));
    std::size_t paid = take_credit(wanted);
    if (static_cast<double>(paid) < std::min(owed, kMostWork)) {
      Shift shift;
      host().aside([&] { shift = mark(Role::kAssist, [&](std::size_t work) { return work >= wanted; }); });
      paid += shift.work;
      account.assist_time += shift.time;
      sample_assist(shift.time);
    }
    if (paid != 0) {
      account.assist_bytes += 1 + static_cast<std::int64_t>(std::min(static_cast<double>(paid) / ratio, 0x1p60));
    } else if (pause_is_deferred()) {
      return;  // The world will not stop, so waiting for the cycle to end would stop the program instead.
    } else {
      await([&] { return is_excused() || state.credit > 0 || wants_workers(); });
    }
    pass_safepoint();
  }
}

}  // namespace weft::gc

std::chrono::nanoseconds weft::assist_time() {
  gc::ensure_started();
  return std::chrono::nanoseconds(gc::host().account().assist_time);
}
