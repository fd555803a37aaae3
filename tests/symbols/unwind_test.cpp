#include "base/unwind.hpp"

#include <alloca.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <future>
#include <random>
#include <set>

#include "base/symbols.hpp"
#include "base/unwind_cache.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/process.hpp"
#include "tests/support/tools.hpp"
#include "tests/symbols/suspended.hpp"

namespace weft::test {
namespace {

const std::string& function_at(std::uintptr_t pc) { return base::symbolize(pc).frames.back().function; }

bool ends_with(const PcList& pcs, base::Pcs tail) {
  return pcs.size() >= tail.size() && std::ranges::equal(base::Pcs(pcs).last(tail.size()), tail);
}

// A stack whose frames are picked by `kinds`. Those of variable size grow by their `padding`.
struct Route {
  Coroutine* coroutine;
  std::vector<int> kinds;
  std::vector<std::size_t> padding;
  PcList seen_from_inside{};
};

void follow(Route& route, std::size_t depth);

template <std::size_t kSize, std::size_t kAlignment = 16>
[[gnu::noinline]] void fixed_frame(Route& route, std::size_t depth) {
  alignas(kAlignment) std::array<char, kSize> locals;  // Stale words are the point.
  asm volatile("" : : "r"(locals.data()), "i"(kSize) : "memory");
  follow(route, depth + 1);
  KEEP_FRAME();
}

template <int kVariant>
[[gnu::noinline]] void variable_frame(Route& route, std::size_t depth) {
  void* locals = alloca(route.padding[depth] + kVariant);
  asm volatile("" : : "r"(locals) : "memory");
  follow(route, depth + 1);
  KEEP_FRAME();
}

constexpr int kFixedKinds = 4;
constexpr std::array kFrames{fixed_frame<8>,      fixed_frame<16>,   fixed_frame<40>,  fixed_frame<200>,
                             fixed_frame<64, 64>, variable_frame<1>, variable_frame<2>};

[[gnu::noinline]] void follow(Route& route, std::size_t depth) {
  if (depth < route.kinds.size()) {
    kFrames.at(route.kinds[depth])(route, depth);
  } else {
    route.seen_from_inside.resize(base::kMaxStackDepth);
    route.seen_from_inside.resize(base::unwind_here(route.seen_from_inside));
    route.coroutine->suspend();
  }
  KEEP_FRAME();
}

void run(Route& route) {
  route.coroutine->start([&route] { follow(route, 0); });
}

Route random_route(Coroutine& coroutine, std::mt19937& random, std::size_t max_depth, std::size_t kinds) {
  Route route{&coroutine, {}, {}};
  for (std::size_t depth = 1 + random() % max_depth; depth > 0; --depth) {
    route.kinds.push_back(static_cast<int>(random() % kinds));
    route.padding.push_back(16 * (random() % 12));
  }
  return route;
}

PcList cached_pcs(base::UnwindCache& cache, Coroutine& coroutine) {
  const base::Pcs pcs = cache.pcs(cache.unwind(coroutine.context(), coroutine.top()));
  return {pcs.begin(), pcs.end()};
}

}  // namespace

TEST_CASE("a switch carries a value each way") {
  std::vector<std::byte> stack(std::size_t{64} * 1024);
  void* context = base::make_context(&stack.back(), stack.size() - 1, [](base::Transfer transfer) {
    for (;;) transfer = base::switch_context(transfer.from, static_cast<char*>(transfer.data) + 1);
  });
  CHECK(pcs_of(context).empty());
  std::array<char, 4> cells{};
  for (char& cell : cells) {
    const base::Transfer back = base::switch_context(context, &cell);
    CHECK(back.data == &cell + 1);
    context = back.from;
  }
}

// This also guards what the assembly assumes of Boost's layout: frames of variable size need the right frame pointer.
TEST_CASE("another thread sees a suspended stack as it saw itself, and leaves it untouched") {
  Coroutine coroutine;
  Route route{&coroutine, {0, 5, 4, 3, 6}, {0, 48, 0, 0, 160}};
  run(route);
  const std::vector<std::byte> before = coroutine.stack();
  const PcList pcs = std::async(std::launch::async, pcs_of, coroutine.context()).get();

  REQUIRE(route.seen_from_inside.size() > 2 * route.kinds.size());
  CHECK(ends_with(pcs, base::Pcs(route.seen_from_inside).subspan(1)));
  CHECK(function_at(route.seen_from_inside.front()) == "weft::test::follow");
  CHECK(function_at(pcs.back()) == "weft_context_entry");
  CHECK((coroutine.stack() == before));

  std::array<std::uintptr_t, 3> few{};
  CHECK(base::unwind_suspended(coroutine.context(), few) == few.size());
  CHECK(std::equal(few.begin(), few.end(), pcs.begin()));
}

TEST_CASE("a context saved in a signal handler unwinds into the interrupted code") {
  LEAVE_OUT_IF(has_tsan(), "it allocates in a signal handler");
  static PcList saved;
  std::vector<std::byte> signal_stack(std::size_t{256} * 1024);
  const stack_t alternate{.ss_sp = signal_stack.data(), .ss_flags = 0, .ss_size = signal_stack.size()};
  stack_t old_stack{};
  struct sigaction action {};
  struct sigaction old_action {};
  action.sa_flags = SA_ONSTACK;
  action.sa_handler = [](int) {
    base::with_saved_context(
        [](void* context, void*) { saved = std::async(std::launch::async, pcs_of, context).get(); }, nullptr);
  };
  REQUIRE(sigaltstack(&alternate, &old_stack) == 0);
  REQUIRE(sigaction(SIGUSR1, &action, &old_action) == 0);
  PcList outside(base::kMaxStackDepth);
  Coroutine coroutine;
  coroutine.start([&] {
    outside.resize(base::unwind_here(outside));
    raise(SIGUSR1);
    KEEP_FRAME();
  });
  sigaction(SIGUSR1, &old_action, nullptr);
  sigaltstack(&old_stack, nullptr);

  REQUIRE(outside.size() > 1);
  CHECK(saved.size() > outside.size());
  CHECK(ends_with(saved, base::Pcs(outside).subspan(1)));
}

TEST_CASE("the cache agrees with the unwinder on random stacks full of stale words") {
  std::mt19937 random(GENERATE(1, 2, 3));
  std::array<Coroutine, 3> coroutines;
  base::UnwindCache cache;
  std::set<PcList> distinct;
  constexpr std::size_t kRounds = 4000;
  for (std::size_t round = 0; round < kRounds; ++round) {
    Route route = random_route(coroutines.at(round % coroutines.size()), random, 4, kFrames.size());
    run(route);
    const PcList expected = pcs_of(route.coroutine->context());
    REQUIRE(cached_pcs(cache, *route.coroutine) == expected);
    const std::size_t misses = cache.misses();
    REQUIRE(cached_pcs(cache, *route.coroutine) == expected);
    REQUIRE(cache.misses() == misses);
    distinct.insert(expected);
  }
  CHECK(cache.size() == distinct.size());
  CHECK(kRounds - cache.misses() > 500);  // Enough hits for the agreement to mean something.
}

TEST_CASE("the cache is not fooled by an earlier stack preserved inside an alloca") {
  for (std::size_t padding = 0; padding < 1024; padding += 16) {
    Coroutine coroutine;
    base::UnwindCache cache;
    Route first{&coroutine, {0, 2, 5}, {0, 0, 0}};
    run(first);
    const PcList first_pcs = cached_pcs(cache, coroutine);
    const auto* context = static_cast<const std::byte*>(coroutine.context());
    const std::vector<std::byte> image(context, static_cast<const std::byte*>(coroutine.top()));

    // The alloca now spans where the first stack's callers stood, so their words can be put there.
    Route second{&coroutine, {1, 5}, {0, image.size() + padding}};
    run(second);
    std::array<base::FrameState, base::kMaxStackDepth> frames{};
    base::unwind_suspended(coroutine.context(), frames);
    const auto* owner = std::ranges::find_if(
        frames, [](const auto& frame) { return function_at(frame.pc) == "weft::test::variable_frame"; });
    auto* target = const_cast<std::byte*>(static_cast<const std::byte*>(coroutine.context()));
    const std::size_t start = owner->stack_pointer - reinterpret_cast<std::uintptr_t>(target);
    std::memcpy(target + start, image.data() + start, image.size() - start);

    const PcList expected = pcs_of(coroutine.context());
    REQUIRE(expected != first_pcs);
    REQUIRE(cached_pcs(cache, coroutine) == expected);
  }
}

TEST_CASE("the cache unwinds each of thousands of stacks about once") {
  constexpr std::size_t kUsed = 8192;
  std::mt19937 random(7);
  std::array<Coroutine, 2> coroutines;
  std::vector<Route> routes;
  routes.reserve(4000);
  while (routes.size() < 4000) routes.push_back(random_route(coroutines[0], random, 12, kFixedKinds));
  base::UnwindCache cache;
  for (Coroutine& coroutine : coroutines) {
    for (Route& route : routes) {
      route.coroutine = &coroutine;
      std::memset(static_cast<std::byte*>(coroutine.top()) - kUsed, 0, kUsed);  // Stale words may cost more misses.
      run(route);
      cache.unwind(coroutine.context(), coroutine.top());
    }
    std::ranges::shuffle(routes, random);
  }
  CHECK(cache.size() > 2000);
  CHECK(cache.misses() < cache.size() * 5 / 4);
}

TEST_CASE("the cache cuts deep stacks short, and takes stacks whose top is unknown") {
  Coroutine coroutine;
  Route route{&coroutine, std::vector<int>(base::kMaxStackDepth, 0), {}};
  run(route);
  base::UnwindCache cache;
  const auto id = cache.unwind(coroutine.context(), coroutine.top());
  CHECK(cache.pcs(id).size() == base::kMaxStackDepth);
  CHECK(cache.unwind(coroutine.context(), nullptr) == id);
  CHECK(cache.intern(pcs_of(coroutine.context())) == id);
}

TEST_CASE("a stack can be unwound at any instruction of a throw") {
  LEAVE_OUT_IF(has_tool(), "the tool delays signals, or takes longer over one than the timer allows");
  const ProcessResult result = run_program("throwing", {});
  INFO(result);
  CHECK(result.ok());
}

}  // namespace weft::test
