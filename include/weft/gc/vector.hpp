// std::vector in managed storage.
//
// A Vector alone owns its elements and destroys them when std::vector would, so its storage needs no destructor. Only
// the Ptr to the storage keeps that alive on a plain thread: new storage belongs to a second Vector while it is filled.
#pragma once

#include <algorithm>
#include <compare>
#include <cstddef>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <stdexcept>
#include <type_traits>
#include <utility>
#include <weft/gc/iterators.hpp>
#include <weft/gc/make.hpp>

namespace weft {

// Has the interface and the guarantees of std::vector, but cycles through it are collected. T may be incomplete where
// the Vector is declared. The second parameter only makes unqualified calls, such as size(v), look in std.
template <class T, class Std = std::in_place_t>
class Vector {
 public:
  using value_type = T;
  using size_type = std::size_t;
  using difference_type = std::ptrdiff_t;
  using reference = T&;
  using const_reference = const T&;
  using pointer = T*;
  using const_pointer = const T*;
  using iterator = detail::VectorIterator<T>;
  using const_iterator = detail::VectorIterator<const T>;
  using reverse_iterator = std::reverse_iterator<iterator>;
  using const_reverse_iterator = std::reverse_iterator<const_iterator>;

  constexpr Vector() noexcept = default;
  explicit Vector(size_type count) : Vector() {
    std::uninitialized_value_construct_n(allocate(count), count);  // Unlike resize(), this needs no movable T.
    size_ = count;
  }
  Vector(size_type count, const T& value) : Vector() { append(count, value); }
  template <detail::IteratorOf It>
  Vector(It first, It last) : Vector() {
    append_range(first, last);
  }
  Vector(std::initializer_list<T> values) : Vector(values.begin(), values.end()) {}
  Vector(const Vector& other) : Vector(other.data(), other.data() + other.size_) {}
  Vector(Vector&& other) noexcept
      : data_(std::move(other.data_)),
        size_(std::exchange(other.size_, 0)),
        capacity_(std::exchange(other.capacity_, 0)) {}
  ~Vector() { clear(); }

  Vector& operator=(const Vector& other) {
    if (this != &other) assign(other.data(), other.data() + other.size_);
    return *this;
  }
  Vector& operator=(Vector&& other) noexcept {
    Vector(std::move(other)).swap(*this);  // `other` may be part of an element.
    return *this;
  }
  Vector& operator=(std::initializer_list<T> values) {
    assign(values);
    return *this;
  }

  void assign(size_type count, const T& value) {
    if (count > capacity_) return Vector(count, value).swap(*this);
    std::fill_n(data(), std::min(count, size_), value);
    resize(count, value);
  }
  template <detail::IteratorOf It>
  void assign(It first, It last) {
    size_type kept = 0;
    for (; kept < size_ && first != last; ++first) data()[kept++] = *first;
    truncate(kept);
    append_range(first, last);
  }
  void assign(std::initializer_list<T> values) { assign(values.begin(), values.end()); }

  T& operator[](size_type index) noexcept { return data()[index]; }
  const T& operator[](size_type index) const noexcept { return data()[index]; }
  T& at(size_type index) { return data()[checked(index)]; }
  const T& at(size_type index) const { return data()[checked(index)]; }
  T& front() noexcept { return *data(); }
  const T& front() const noexcept { return *data(); }
  T& back() noexcept { return finish()[-1]; }
  const T& back() const noexcept { return finish()[-1]; }
  T* data() noexcept { return data_.get(); }
  const T* data() const noexcept { return data_.get(); }

  iterator begin() noexcept { return iterator(data()); }
  iterator end() noexcept { return iterator(finish()); }
  const_iterator begin() const noexcept { return const_iterator(data()); }
  const_iterator end() const noexcept { return const_iterator(finish()); }
  const_iterator cbegin() const noexcept { return begin(); }
  const_iterator cend() const noexcept { return end(); }
  reverse_iterator rbegin() noexcept { return reverse_iterator(end()); }
  reverse_iterator rend() noexcept { return reverse_iterator(begin()); }
  const_reverse_iterator rbegin() const noexcept { return const_reverse_iterator(end()); }
  const_reverse_iterator rend() const noexcept { return const_reverse_iterator(begin()); }
  const_reverse_iterator crbegin() const noexcept { return rbegin(); }
  const_reverse_iterator crend() const noexcept { return rend(); }

  [[nodiscard]] bool empty() const noexcept { return size_ == 0; }
  size_type size() const noexcept { return size_; }
  size_type capacity() const noexcept { return capacity_; }
  size_type max_size() const noexcept { return detail::kAddressMask / detail::kSizeOf<T>; }
  void reserve(size_type capacity) {
    if (capacity > capacity_) move_to(capacity, 0, [](T*) {});
  }
  void shrink_to_fit() {
    if (size_ < capacity_) move_to(size_, 0, [](T*) {});
  }

  template <class... Args>
  T& emplace_back(Args&&... args) {
    extend(1, [&](T* place) { detail::construct<T>(place, std::forward<Args>(args)...); });
    return back();
  }
  void push_back(const T& value) { emplace_back(value); }
  void push_back(T&& value) { emplace_back(std::move(value)); }
  void pop_back() noexcept { truncate(size_ - 1); }
  void clear() noexcept { truncate(0); }
  void resize(size_type size) {
    if (size <= size_) return truncate(size);
    extend(size - size_, [&](T* place) { std::uninitialized_value_construct_n(place, size - size_); });
  }
  void resize(size_type size, const T& value) { size <= size_ ? truncate(size) : append(size - size_, value); }

  template <class... Args>
  iterator emplace(const_iterator position, Args&&... args) {
    return insert_appended(position, [&] { emplace_back(std::forward<Args>(args)...); });
  }
  iterator insert(const_iterator position, const T& value) { return emplace(position, value); }
  iterator insert(const_iterator position, T&& value) { return emplace(position, std::move(value)); }
  iterator insert(const_iterator position, size_type count, const T& value) {
    return insert_appended(position, [&] { append(count, value); });
  }
  template <detail::IteratorOf It>
  iterator insert(const_iterator position, It first, It last) {
    return insert_appended(position, [&] { append_range(first, last); });
  }
  iterator insert(const_iterator position, std::initializer_list<T> values) {
    return insert(position, values.begin(), values.end());
  }

  iterator erase(const_iterator position) { return erase(position, position + 1); }
  iterator erase(const_iterator first, const_iterator last) {
    T* const gap = data() + (first - cbegin());
    if (first != last) truncate(static_cast<size_type>(std::move(gap + (last - first), finish(), gap) - data()));
    return iterator(gap);
  }

  void flip() noexcept requires std::is_same_v<T, bool> {
    for (bool& value : *this) value = !value;
  }

  void swap(Vector& other) noexcept {
    data_.swap(other.data_);
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
  }
  friend void swap(Vector& a, Vector& b) noexcept { a.swap(b); }

 private:
  T* finish() const noexcept { return data_.get() + size_; }

  size_type checked(size_type index) const {
    if (index >= size_) throw std::out_of_range("weft::Vector::at: index out of range");
    return index;
  }

  // For a Vector that has no storage yet.
  T* allocate(size_type capacity) {
    if (capacity > max_size()) throw std::length_error("weft::Vector: more elements than max_size()");
    if (capacity == 0) return nullptr;
    detail::allocate(detail::PtrAccess::slot(data_), detail::storage_kind<T>(), capacity * detail::kSizeOf<T>,
                     detail::kArrayName<T>);
    capacity_ = capacity;
    return data();
  }

  void truncate(size_type size) noexcept {
    const size_type removed = std::exchange(size_, size) - size;
    std::destroy_n(finish(), removed);
  }

  // `fill` constructs `count` elements at the address that it is given, or throws and leaves none.
  template <class Fill>
  [[gnu::always_inline]] void extend(size_type count, Fill fill) {
    const size_type size = size_;
    if (count > capacity_ - size) [[unlikely]] {
      const size_type grown = size + std::min(std::max(size, count), max_size());
      move_to(count > max_size() ? count : grown, count, fill);
    } else {
      fill(finish());
      size_ = size + count;
    }
  }

  // Extends into new storage. The new elements come first, since they may be copies of old ones.
  template <class Fill>
  [[gnu::noinline]] void move_to(size_type capacity, size_type count, Fill fill) {
    Vector fresh;
    fill(fresh.allocate(capacity) + size_);
    try {
      if constexpr (std::is_nothrow_move_constructible_v<T> || !std::is_copy_constructible_v<T>) {
        std::uninitialized_move_n(data(), size_, fresh.data());
      } else {
        std::uninitialized_copy_n(std::as_const(*this).data(), size_, fresh.data());
      }
    } catch (...) {
      std::destroy_n(fresh.data() + size_, count);
      throw;
    }
    fresh.size_ = size_ + count;
    swap(fresh);
  }

  void append(size_type count, const T& value) {
    extend(count, [&](T* place) { std::uninitialized_fill_n(place, count, value); });
  }

  template <class It>
  void append_range(It first, It last) {
    if constexpr (detail::IteratorOf<It, std::forward_iterator_tag>) {
      const auto count = static_cast<size_type>(std::distance(first, last));
      extend(count, [&](T* place) { std::uninitialized_copy(first, last, place); });
    } else {
      for (; first != last; ++first) emplace_back(*first);
    }
  }

  // Moves what `append` adds at the end to `position`.
  template <class Append>
  iterator insert_appended(const_iterator position, Append append) {
    const difference_type index = position - cbegin();
    const size_type old_size = size_;
    append();
    T* const place = data() + index;
    T* const added = data() + old_size;
    if (size_ != old_size + 1) {
      std::rotate(place, added, finish());
    } else if (place != added) {
      T value = std::move(*added);
      std::move_backward(place, added, finish());
      *place = std::move(value);
    }
    return iterator(place);
  }

  Ptr<T> data_;
  size_type size_ = 0;
  size_type capacity_ = 0;
};

template <detail::IteratorOf It>
Vector(It, It) -> Vector<typename std::iterator_traits<It>::value_type>;

template <class T>
bool operator==(const Vector<T>& a, const Vector<T>& b) {
  return a.size() == b.size() && std::equal(a.data(), a.data() + a.size(), b.data());
}

template <class T>
auto operator<=>(const Vector<T>& a, const Vector<T>& b) {
  return std::lexicographical_compare_three_way(a.begin(), a.end(), b.begin(), b.end(), [](const T& x, const T& y) {
    if constexpr (std::three_way_comparable<T>) {
      return x <=> y;
    } else {
      return x < y ? std::weak_ordering::less : y < x ? std::weak_ordering::greater : std::weak_ordering::equivalent;
    }
  });
}

template <class T>
struct detail::InertRule<Vector<T>> : InertIf<T> {};
template <class T>
inline constexpr bool detail::kIsStorage<Vector<T>> = true;

}  // namespace weft

// Programs call these by their qualified names, so they can be nowhere else.
namespace std {

template <class T, class Predicate>
size_t erase_if(weft::Vector<T>& vector, Predicate predicate) {
  const size_t before = vector.size();
  vector.erase(std::remove_if(vector.begin(), vector.end(), predicate), vector.end());
  return before - vector.size();
}

template <class T, class U>
size_t erase(weft::Vector<T>& vector, const U& value) {
  return std::erase_if(vector, [&](const T& element) { return element == value; });
}

}  // namespace std
