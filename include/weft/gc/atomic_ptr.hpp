// A Ptr that may be read while it is written.
//
// A Slot's store can land just after the snapshot with no barrier, which is harmless only because nobody reads the old
// value meanwhile. Here somebody may. So each write swaps the word and shades what it displaced in one section that no
// pause can split, and every value that a load can see is either in the snapshot or newer. A goroutine's load then
// needs nothing more, since its registers are roots. A plain thread's are not, so it keeps pauses out until the result
// is registered.
//
// Outside the scanned range the word is a root from its first non-null value until it is destroyed. To take that back
// on each store of null would race with the next store.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <weft/gc/ptr.hpp>

namespace weft {
namespace detail {

// Writes are sequentially consistent. Each `result` must be null.
class AtomicSlot {
 public:
  constexpr AtomicSlot() noexcept = default;
  AtomicSlot(const AtomicSlot&) = delete;
  AtomicSlot& operator=(const AtomicSlot&) = delete;
  ~AtomicSlot();

  [[gnu::always_inline]] void load(Slot& result, std::memory_order order) const noexcept {
    if (quiet_window() == 0) [[unlikely]]
      return load_at_once(result);
    result.fill(word_.load(order));
  }
  void exchange(std::uintptr_t word, Slot* result) noexcept;
  bool compare_exchange(Slot& expected, std::uintptr_t word) noexcept;

 protected:
  std::atomic<std::uintptr_t> word_{0};

 private:
  void load_at_once(Slot& result) const noexcept;
};

}  // namespace detail

// As std::atomic<std::shared_ptr<T>>, in one word that may live wherever a Ptr may. An address is not reused while
// anyone holds it, so compare_exchange has no ABA problem.
template <class T>
class AtomicPtr : private detail::AtomicSlot {
  using Order = std::memory_order;
  static constexpr Order kSeqCst = std::memory_order_seq_cst;

 public:
  using value_type = Ptr<T>;
  using InertType = AtomicPtr;

  constexpr AtomicPtr() noexcept = default;
  constexpr AtomicPtr(std::nullptr_t) noexcept {}
  AtomicPtr(const Ptr<T>& desired) noexcept { store(desired); }

  void operator=(const Ptr<T>& desired) noexcept { store(desired); }
  void operator=(std::nullptr_t) noexcept { store(nullptr); }
  operator Ptr<T>() const noexcept { return load(); }

  [[nodiscard, gnu::always_inline]] Ptr<T> load(Order order = kSeqCst) const noexcept {
    Ptr<T> result;
    AtomicSlot::load(detail::PtrAccess::slot(result), order);
    return result;
  }
  void store(const Ptr<T>& desired, Order /*order*/ = kSeqCst) noexcept {
    AtomicSlot::exchange(word(desired), nullptr);
  }
  Ptr<T> exchange(const Ptr<T>& desired, Order /*order*/ = kSeqCst) noexcept {
    Ptr<T> old;
    AtomicSlot::exchange(word(desired), &detail::PtrAccess::slot(old));
    return old;
  }

  // Stores `desired` if this equals `expected`, and otherwise loads this into `expected`. None of the three fails
  // spuriously.
  bool compare_exchange(Ptr<T>& expected, const Ptr<T>& desired) noexcept {
    return AtomicSlot::compare_exchange(detail::PtrAccess::slot(expected), word(desired));
  }
  bool compare_exchange_strong(Ptr<T>& expected, const Ptr<T>& desired, Order /*success*/ = kSeqCst,
                               Order /*failure*/ = kSeqCst) noexcept {
    return compare_exchange(expected, desired);
  }
  bool compare_exchange_weak(Ptr<T>& expected, const Ptr<T>& desired, Order /*success*/ = kSeqCst,
                             Order /*failure*/ = kSeqCst) noexcept {
    return compare_exchange(expected, desired);
  }

  // Like any std::atomic's, this blocks the whole thread.
  void wait(const Ptr<T>& old, Order order = kSeqCst) const noexcept { word_.wait(word(old), order); }
  void notify_one() noexcept { word_.notify_one(); }
  void notify_all() noexcept { word_.notify_all(); }

  // A write may wait for the collector.
  static constexpr bool is_always_lock_free = false;
  [[nodiscard]] bool is_lock_free() const noexcept { return is_always_lock_free; }

 private:
  static std::uintptr_t word(const Ptr<T>& ptr) noexcept { return reinterpret_cast<std::uintptr_t>(ptr.get()); }
};

}  // namespace weft

template <class T>
struct std::atomic<weft::Ptr<T>> : weft::AtomicPtr<T> {
  using InertType = atomic;
  using weft::AtomicPtr<T>::AtomicPtr;
  using weft::AtomicPtr<T>::operator=;
};
