#pragma once

#include <compare>
#include <cstddef>
#include <iterator>
#include <type_traits>

namespace weft::detail {

// Iterators written before C++20 need not model std::input_iterator.
template <class It, class Category = std::input_iterator_tag>
concept IteratorOf = std::is_convertible_v<typename std::iterator_traits<It>::iterator_category, Category>;

// A pointer as a class, so that `--v.end()` compiles. The tag makes unqualified calls find std's algorithms.
template <class T, class Tag = std::contiguous_iterator_tag>
class VectorIterator {
 public:
  using iterator_concept = Tag;
  using iterator_category = std::random_access_iterator_tag;
  using value_type = std::remove_cv_t<T>;
  using difference_type = std::ptrdiff_t;
  using pointer = T*;
  using reference = T&;

  VectorIterator() = default;
  explicit VectorIterator(T* at) noexcept : at_(at) {}
  template <class U>
  requires std::is_same_v<const U, T> VectorIterator(const VectorIterator<U>& other)
  noexcept : at_(other.operator->()) {}

  T& operator*() const noexcept { return *at_; }
  T* operator->() const noexcept { return at_; }
  T& operator[](difference_type offset) const noexcept { return at_[offset]; }

  VectorIterator& operator+=(difference_type offset) noexcept {
    at_ += offset;
    return *this;
  }
  VectorIterator& operator-=(difference_type offset) noexcept { return *this += -offset; }
  VectorIterator& operator++() noexcept { return *this += 1; }
  VectorIterator& operator--() noexcept { return *this -= 1; }
  VectorIterator operator++(int) noexcept { return VectorIterator(at_++); }
  VectorIterator operator--(int) noexcept { return VectorIterator(at_--); }

  friend VectorIterator operator+(VectorIterator it, difference_type offset) noexcept { return it += offset; }
  friend VectorIterator operator+(difference_type offset, VectorIterator it) noexcept { return it += offset; }
  friend VectorIterator operator-(VectorIterator it, difference_type offset) noexcept { return it -= offset; }
  friend difference_type operator-(VectorIterator a, VectorIterator b) noexcept { return a.at_ - b.at_; }
  friend bool operator==(VectorIterator a, VectorIterator b) noexcept { return a.at_ == b.at_; }
  friend std::strong_ordering operator<=>(VectorIterator a, VectorIterator b) noexcept { return a.at_ <=> b.at_; }

 private:
  T* at_ = nullptr;
};

}  // namespace weft::detail
