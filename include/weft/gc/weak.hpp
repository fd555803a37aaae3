#pragma once

#include <cstddef>
#include <type_traits>
#include <weft/gc/ptr.hpp>

namespace weft {
namespace detail {

struct Cell;

Ptr<Cell> make_weak_cell(const volatile void* target);
// Fills `result` with the cell's target, unless that has died.
void lock_weak_cell(Cell& cell, Slot& result) noexcept;

}  // namespace detail

// Refers to a managed object without keeping it alive. It is emptied before the object's destructor runs.
template <class T>
class Weak {
 public:
  using InertType = Weak;

  constexpr Weak() noexcept = default;
  Weak(const Ptr<T>& target) : cell_(target ? detail::make_weak_cell(target.get()) : nullptr) {}
  template <class U>
  requires std::is_convertible_v<U*, T*> Weak(const Ptr<U>& target) : Weak(Ptr<T>(target)) {}
  template <class U>
  requires std::is_convertible_v<U*, T*> Weak(const Weak<U>& other) : Weak(other.lock()) {}

  // The target, or null once a collection has found it dead.
  [[nodiscard]] Ptr<T> lock() const noexcept {
    Ptr<T> target;
    if (cell_) detail::lock_weak_cell(*cell_, detail::PtrAccess::slot(target));
    return target;
  }
  [[nodiscard]] bool expired() const noexcept { return !lock(); }
  void reset() noexcept { cell_.reset(); }

 private:
  Ptr<detail::Cell> cell_;
};

// Tells the pacer of memory that the collector does not manage, such as an image's pixels. Keep one in the object that
// owns that memory: the bytes count as part of the heap for as long as any copy of it is reachable.
class NativeMemory {
 public:
  using InertType = NativeMemory;

  constexpr NativeMemory() noexcept = default;
  explicit NativeMemory(std::size_t bytes);

  [[nodiscard]] std::size_t bytes() const noexcept;

 private:
  Ptr<detail::Cell> cell_;
};

}  // namespace weft
