// Random programs, against a model of who can still wake.
//
// Each actor takes some locks, and then exits or blocks. It has a kit of channel handles, and may be lent another's.
// If it wakes, it does all that it can for the others: it closes, drains and unlocks.
#include <algorithm>
#include <array>
#include <atomic>
#include <random>
#include <vector>

#include "tests/leakcheck/shapes.hpp"
#include "tests/support/procs.hpp"

namespace weft::test {
namespace {

constexpr int kActors = 12;
constexpr int kChannels = 10;  // Receivers wait on the even ones and senders on the odd, so no two actors meet.
constexpr int kLocks = 4;      // The even ones are Mutexes, and the odd ones RWMutexes.
constexpr int kNobody = -1;

struct Plan {
  enum Fate : std::uint8_t { kExits, kChannel, kSelect, kLock };

  Fate fate = kExits;
  std::array<int, 2> awaited{};  // channels, or a lock
  std::array<bool, kChannels> sends{};
  std::array<bool, kChannels> receives{};
  int borrows_from = kNobody;
  bool keeps_kit_in_heap = false;
  bool lends_to_test = false;
};

struct Script {
  explicit Script(unsigned seed) {
    std::mt19937 random(seed);
    const auto below = [&](int bound) { return static_cast<int>(random() % bound); };
    for (int& holder : holders) holder = below(kActors);
    for (Plan& plan : plans) {
      plan.fate = static_cast<Plan::Fate>(below(4));
      plan.awaited = {below(plan.fate == Plan::kLock ? kLocks : kChannels), below(kChannels)};
      if (plan.fate == Plan::kChannel) plan.awaited[1] = plan.awaited[0];
      for (int c = 0; c < kChannels; ++c) {
        const bool awaits = plan.fate != Plan::kLock && (c == plan.awaited[0] || c == plan.awaited[1]);
        plan.sends[c] = below(8) == 0 || (awaits && c % 2 == 1);
        plan.receives[c] = below(8) == 0 || (awaits && c % 2 == 0);
      }
      plan.keeps_kit_in_heap = below(2) == 0;
      plan.lends_to_test = plan.fate != Plan::kExits && below(8) == 0;
    }
    for (Plan& plan : plans) {
      const int lender = below(4 * kActors);
      if (lender < kActors && plans[lender].fate != Plan::kExits) plan.borrows_from = lender;
    }
  }

  // The model: a least fixed point.
  [[nodiscard]] std::array<bool, kActors> wakeable() const {
    std::array<bool, kActors> wakes{};
    std::array<bool, kActors> is_used{};  // its kit
    const auto is_served = [&](int c) {
      for (int i = 0; i < kActors; ++i) {
        if (is_used[i] && (plans[i].sends[c] || (c % 2 == 1 && plans[i].receives[c]))) return true;
      }
      return false;
    };
    for (int step = 0; step < 2 * kActors * kActors + kActors; ++step) {
      const int i = step % kActors;
      const Plan& plan = plans[i];
      if (plan.fate == Plan::kExits) continue;
      wakes[i] = plan.fate == Plan::kLock ? wakes[holders[plan.awaited[0]]]
                                          : is_served(plan.awaited[0]) || is_served(plan.awaited[1]);
      is_used[i] = is_used[i] || wakes[i] || plan.lends_to_test;
      if (is_used[i] && plan.borrows_from != kNobody) is_used[plan.borrows_from] = true;
    }
    return wakes;
  }

  std::array<Plan, kActors> plans;
  std::array<int, kLocks> holders{};
};

struct Kit {
  void use() const {
    const Kit* kit = this;
    for (int step = 0; step < kActors && kit != nullptr; ++step, kit = kit->borrowed) {
      for (int c = 0; c < kChannels; ++c) {
        while (kit->receivers[c].try_recv()) yield();
        try {
          if (kit->senders[c]) kit->senders[c].close();
        } catch (const Panic&) {  // It was closed already.
          continue;
        }
      }
    }
  }

  std::array<Sender<int>, kChannels> senders;
  std::array<Receiver<int>, kChannels> receivers;
  const Kit* borrowed = nullptr;
};

struct Stage {
  explicit Stage(unsigned seed) : script(seed) {}

  // An RWMutex's holder reads it if it is an even actor.
  void set_lock(int lock, bool reads, bool is_locked) {
    RWMutex& table = tables[lock / 2];
    if (lock % 2 == 0) return is_locked ? mutexes[lock / 2].lock() : mutexes[lock / 2].unlock();
    if (reads) return is_locked ? table.lock_shared() : table.unlock_shared();
    is_locked ? table.lock() : table.unlock();
  }
  void set_own_locks(int actor, bool is_locked) {
    for (int lock = 0; lock < kLocks; ++lock) {
      if (script.holders[lock] == actor) set_lock(lock, actor % 2 == 0, is_locked);
    }
  }

  void block(int actor, const Kit& kit) {
    const Plan& plan = script.plans[actor];
    const int first = plan.awaited[0];
    if (plan.fate == Plan::kLock) {
      const bool reads = actor % 2 == 0 && script.holders[first] % 2 != 0;
      set_lock(first, reads, true);
      return set_lock(first, reads, false);
    }
    if (plan.fate == Plan::kChannel)
      return first % 2 == 0 ? static_cast<void>(kit.receivers[first].recv()) : kit.senders[first].send(0);
    const auto in = [&](int c) { return c % 2 == 0 ? kit.receivers[c] : Receiver<int>(); };
    const auto out = [&](int c) { return c % 2 == 1 ? kit.senders[c] : Sender<int>(); };
    const int second = plan.awaited[1];
    select(on_recv(in(first)), on_send(out(first), 0), on_recv(in(second)), on_send(out(second), 0));
  }

  void act(int actor) {
    const Plan& plan = script.plans[actor];
    Kit own;
    const Ptr<Kit> boxed = plan.keeps_kit_in_heap ? make<Kit>() : nullptr;
    Kit& kit = boxed ? *boxed : own;
    for (int c = 0; c < kChannels; ++c) {
      if (plan.sends[c]) kit.senders[c] = channels[c];
      if (plan.receives[c]) kit.receivers[c] = channels[c];
    }
    ids[actor] = goroutine_id();
    kits[actor] = &kit;
    set_own_locks(actor, true);
    equipped.done();
    equipped.wait();
    if (plan.borrows_from != kNobody) kit.borrowed = kits[plan.borrows_from];
    placed.done();
    if (plan.fate == Plan::kExits) return;
    try {
      block(actor, kit);
    } catch (const Panic&) {  // A close has woken a sender.
      yield();
    }
    has_woken[actor] = true;
    kit.use();
    set_own_locks(actor, false);
    finished.done();
    finished.wait();  // Others may be using its kit.
  }

  const Script script;
  std::array<Chan<int>, kChannels> channels;
  std::array<const Kit*, kActors> kits{};
  std::array<Mutex, kLocks / 2> mutexes;
  std::array<RWMutex, kLocks / 2> tables;
  std::array<std::uint64_t, kActors> ids{};
  std::array<std::atomic<bool>, kActors> has_woken{};
  WaitGroup equipped;
  WaitGroup placed;
  WaitGroup finished;
};

// Returns the kits that are lent to the test, as raw pointers in memory that the collector does not scan.
std::vector<const Kit*> start_actors(const Ptr<Stage>& stage) {
  stage->equipped.add(kActors);
  stage->placed.add(kActors);
  for (int actor = 0; actor < kActors; ++actor) go([stage, actor] { stage->act(actor); });
  stage->placed.wait();
  std::vector<const Kit*> lent;
  for (int actor = 0; actor < kActors; ++actor) {
    if (stage->script.plans[actor].lends_to_test) lent.push_back(stage->kits[actor]);
  }
  stage->kits.fill(nullptr);
  stage->channels.fill(Chan<int>::nil());
  return lent;
}

}  // namespace

TEST_CASE("no goroutine of a random program is called leaked if it can still be woken") {
  AT_SEVERAL_PROCS();
  std::size_t stuck = 0;
  std::size_t proven = 0;
  std::size_t woken = 0;
  for (unsigned seed = 1000 * procs; seed < 1000U * procs + 40; ++seed) {
    CAPTURE(seed);
    const auto stage = make<Stage>(seed);
    const std::array wakeable = stage->script.wakeable();
    const auto& plans = stage->script.plans;
    const auto blocked =
        std::count_if(plans.begin(), plans.end(), [](auto& plan) { return plan.fate != Plan::kExits; });
    const auto waking = std::count(wakeable.begin(), wakeable.end(), true);
    stage->finished.add(static_cast<int>(waking) + 1);
    std::vector<const Kit*> lent;
    const LeakReport report = check_once_blocked(blocked, [&] { lent = start_actors(stage); });
    INFO(report);
    for (const LeakFinding& finding : report.findings) {
      for (const std::uint64_t id : finding.goroutines) {
        const auto actor = std::find(stage->ids.begin(), stage->ids.end(), id) - stage->ids.begin();
        REQUIRE_FALSE((finding.is_proven() && wakeable.at(actor)));
      }
    }

    run([&] {
      for (const Kit* kit : lent) kit->use();
    });
    stage->finished.done();
    stage->finished.wait();
    for (int actor = 0; actor < kActors; ++actor) REQUIRE(stage->has_woken[actor] == wakeable[actor]);
    stuck += blocked - waking;
    proven += report.leaked;
    woken += waking;
  }
  CHECK(find_leaks().retracted == 0);
  CHECK(woken > 40);
  CAPTURE(stuck, proven);
  LEAVE_OUT_IF(has_tsan(), << kToolKeepsAddress);
  CHECK(proven > stuck / 2);  // A pointer into frames exposes all of them, and any stale word may spare a leak.
}

}  // namespace weft::test
