// What base/shake.hpp's points do in the shaken build. All of it could happen there anyway, so a failure is a bug.
//
// The n-th visit to a point is shaken with a chance of 1/n, so rare paths get as much as hot ones, and the counts start
// afresh every so often. The seed fixes each thread's sequence of draws, though not the kernel's scheduling.
#include <array>
#include <atomic>
#include <charconv>
#include <cstdlib>
#include <random>
#include <string>

#include "base/fatal.hpp"
#include "base/settings.hpp"
#include "base/signal/interrupt.hpp"
#include "gc/cycle/cycle.hpp"
#include "rt/sched/processor.hpp"
#include "tests/shake/shaken.hpp"

namespace weft::base {
namespace {

constexpr std::uint32_t kVisitsPerRound = 1U << 15U;

constinit std::uint64_t seed = 0;
constinit std::atomic<std::uint64_t> threads_seen{0};
constinit std::array<Relaxed<std::uint32_t>, 2039> visits;  // by the point's address; a lost update does no harm
constinit Relaxed<std::uint32_t> round_visits;
constinit std::atomic<bool> wants_cycle{false};

// A seed that is drawn here is printed at once, since a crash or a hang would leave no later chance. Children share it.
[[gnu::constructor(101)]] void choose_seed() {
  const char* const given = std::getenv("WEFT_SHAKE_SEED");
  if (given == nullptr || *given == '\0') {
    seed = std::random_device()();
    setenv("WEFT_SHAKE_SEED", std::to_string(seed).c_str(), 1);
    return print_error("shaking with WEFT_SHAKE_SEED={}\n", seed);
  }
  const std::string_view text = given;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), seed);
  if (error != std::errc() || end != text.end()) fatal("WEFT_SHAKE_SEED is \"{}\", which is not a whole number", text);
}

std::uint32_t draw(std::uint32_t bound) {
  [[gnu::tls_model("initial-exec")]] static constinit thread_local std::uint64_t state = 0;
  if (state == 0) state = (seed << 20U) + ++threads_seen;
  state = state * 6364136223846793005 + 1442695040888963407;
  return static_cast<std::uint32_t>((state >> 32U) * bound >> 32U);
}

bool is_chosen(std::uintptr_t point) {
  if ((round_visits += 1) > kVisitsPerRound) {
    round_visits = 0;
    for (Relaxed<std::uint32_t>& count : visits) count = 0;
  }
  return draw(visits[point % visits.size()] += 1) == 0;
}

// The goroutine yields at its next safepoint, or by a signal here and now.
void preempt(bool by_signal) {
  // Ps are never destroyed, so it does not matter if this one has changed hands.
  rt::Processor* const processor = rt::current_processor();
  if (processor == nullptr || rt::current_goroutine() == nullptr) return yield_thread();
  processor->preempt = true;
  processor->interrupt();
  if (by_signal && settings().debug.asyncpreemptoff == 0) interrupt_running_thread(thread_id());
}

// Another P begins a cycle, if it can, and this thread goes on in the middle of the first pause.
void wait_for_pause() {
  wants_cycle = true;
  for (const Nanos until = now() + 300 * kMicrosecond; !gc::is_paused() && now() < until;) sleep_for(10 * kMicrosecond);
}

bool can_be_stopped() { return rt::current_goroutine() != nullptr && detail::thread_state().critical == 0; }

void shake_at(const void* point) {
  if (gc::is_paused() && can_be_stopped()) fatal("a goroutine is running during a pause");
  if (is_forked_child || !is_chosen(static_cast<const char*>(point) - reinterpret_cast<const char*>(&seed))) return;
  const std::uint32_t kind = draw(100);
  if (kind < 30) {
    for (const Nanos until = now() + draw(20 * kMicrosecond); now() < until;) relax_cpu();
  } else if (kind < 40) {
    yield_thread();
  } else if (kind < 42) {
    wait_for_pause();
  } else if (kind < 70) {
    sleep_for(draw(kind == 42 ? 2 * kMillisecond : 50 * kMicrosecond));
  } else {
    if (kind == 70) wants_cycle = true;  // Whoever gets this P begins it, while the goroutine is stopped.
    preempt(kind < 85);
  }
}

}  // namespace

[[gnu::noinline]] void shake() noexcept { shake_at(__builtin_return_address(0)); }

[[gnu::noinline]] void shake_in_critical() noexcept {
  if (can_be_stopped()) fatal("a goroutine has left out a critical section");
  shake_at(__builtin_return_address(0));
}

void shake_collector() noexcept {
  if (wants_cycle && wants_cycle.exchange(false)) gc::try_start_cycle(gc::Cause::kStress);
}

}  // namespace weft::base

void weft::test::only_in_shaken_build() {}
