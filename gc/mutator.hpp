// Who may touch the heap, and how everyone is kept out of it for a pause.
//
// A thread allocates, shades or marks only through a Mutator that it has entered. Each P is one, entered for as long as
// it runs goroutines. Plain threads share a few guests, which they enter for one operation at a time; that is all that
// a pause ever waits for on a plain thread. A pause has begun once no mutator but the pauser's is entered.
//
// enter() sets `entered_` and then reads the pause flag; pause() sets that flag and then reads `entered_`. All four
// accesses are sequentially consistent, so at least one side sees the other.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "base/critical.hpp"
#include "base/sampling.hpp"
#include "base/spin.hpp"
#include "gc/heap/cache.hpp"
#include "gc/mark/marker.hpp"

namespace weft::gc {

class alignas(base::kCacheLine) Mutator {
 public:
  // Mutators are never destroyed.
  explicit Mutator(bool is_guest = false);

  // Waits out any pause.
  void enter();
  // Release hands this mutator's writes to the pauser, or to the next thread to enter.
  void leave() { entered_.store(false, std::memory_order_release); }
  // Enters and leaves for a long stay, as the thread's own mutator. In a critical section.
  void attach();
  void detach();
  // Lets a pause happen, if one is waiting. The thread's goroutine must be suspended.
  void answer_pause();

  // Asks the holder to come to a safepoint. Whoever sets this has stored its reason first, and the holder clears it
  // before looking for reasons, so none is missed.
  void interrupt() { interrupted_.store(true); }
  void clear_interrupt() { interrupted_.store(false); }
  [[nodiscard]] bool interrupted() const { return interrupted_.load(std::memory_order_relaxed); }

  [[nodiscard]] bool is_entered() const { return entered_.load(); }
  [[nodiscard]] bool is_guest() const { return is_guest_; }

 private:
  std::atomic<bool> interrupted_{false};
  std::atomic<bool> entered_{false};
  bool is_guest_;

 public:
  Mutator* const older;                    // the one made before this
  std::size_t uncounted_bytes = 0;         // claimed from the heap, but not yet added to the shared total
  base::Relaxed<base::Nanos> worker_time;  // as a fractional worker, in this cycle
  base::Relaxed<base::Nanos> late_for;     // the start of a slow pause that its holder was last to stop for, or 0
  Cache cache;
  Marker marker;
  base::SampleBudget heap_budget;
  base::SampleBudget assist_budget;
  std::uint16_t trace_lane = 0;
};

// The head of the list of all mutators.
Mutator* newest_mutator();

template <class Visit>
void each_mutator(Visit visit) {
  for (Mutator* mutator = newest_mutator(); mutator != nullptr; mutator = mutator->older) visit(*mutator);
}

// A critical section with a mutator: the thread's P, or else a guest. No pause happens inside one. They may nest.
class MutatorScope {
 public:
  MutatorScope() : mutator_(detail::thread_state().mutator) {
    if (mutator_ == nullptr) [[unlikely]]
      mutator_ = &enter_guest();
  }
  ~MutatorScope() {
    if (mutator_->is_guest()) [[unlikely]]
      leave_guest();
  }
  MutatorScope(const MutatorScope&) = delete;
  MutatorScope& operator=(const MutatorScope&) = delete;

  Mutator& operator*() const { return *mutator_; }
  Mutator* operator->() const { return mutator_; }

 private:
  static Mutator& enter_guest();
  static void leave_guest();

  base::Critical critical_;
  Mutator* mutator_;
};

// A hint for those who are entered: leave soon.
bool pause_wanted();
// Inside a MutatorScope: whether the caller is a pause's body.
bool is_paused();
// Whether a pause has just gone unanswered, so that pause() will refuse for a while.
bool pause_is_deferred();

// A signal takes ten times as long as an answer to the flag, and a thread that is in a page fault or has no CPU takes
// longer still. So a pause that can wait only asks, and if that fails lets the world run and asks again a little later.
// It turns firm after a millisecond of that, and stays so in a program that never answers.
enum class Manner : std::uint8_t { kFirm, kPolite };

struct Pause {
  bool happened = false;
  base::Nanos time = 0;      // for which others were held up, even if in vain
  base::Nanos stopping = 0;  // the part of that before they had all stopped

  explicit operator bool() const { return happened; }
};

// Calls `body` while no other mutator is entered. Fails if another pause is under way or some mutator does not answer;
// the caller should let others run, and try again. Call it from Host::aside(), outside any MutatorScope.
Pause pause(FunctionRef<void()> body, Manner manner = Manner::kFirm);

}  // namespace weft::gc
