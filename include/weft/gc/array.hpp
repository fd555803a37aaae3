#pragma once

#include <cstddef>
#include <memory>
#include <new>
#include <stdexcept>
#include <type_traits>
#include <utility>
#include <weft/gc/make.hpp>

namespace weft {

template <class T>
class Array;

template <class T>
Array<T> make_array(std::size_t size);

// A managed array of fixed size. Like a Go slice it is a handle: copies share the elements, and keep them alive.
template <class T>
class Array {
 public:
  using value_type = std::remove_cv_t<T>;
  using InertType = Array;

  constexpr Array() noexcept = default;
  ~Array() = default;
  Array(const Array&) = default;
  Array& operator=(const Array&) = default;
  Array(Array&& other) noexcept : size_(std::exchange(other.size_, 0)), data_(std::move(other.data_)) {}
  Array& operator=(Array&& other) noexcept {
    size_ = std::exchange(other.size_, 0);  // First, since `other` may be an element that only data_ keeps alive.
    data_ = std::move(other.data_);
    return *this;
  }

  T& operator[](std::size_t index) const noexcept { return data()[index]; }
  [[nodiscard]] T& at(std::size_t index) const {
    if (index >= size_) throw std::out_of_range("weft::Array::at: index out of range");
    return data()[index];
  }

  [[nodiscard]] T* data() const noexcept { return data_.get(); }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] bool empty() const noexcept { return size_ == 0; }
  [[nodiscard]] T* begin() const noexcept { return data(); }
  [[nodiscard]] T* end() const noexcept { return data() + size_; }

  // Shares `count` elements from `offset` on. Throws std::out_of_range.
  [[nodiscard]] Array slice(std::size_t offset, std::size_t count) const {
    if (offset > size_ || count > size_ - offset) throw std::out_of_range("weft::Array::slice: out of range");
    Array part;
    if (count != 0) part.data_ = detail::PtrAccess::adopt(data() + offset);
    part.size_ = count;
    return part;
  }

 private:
  friend Array make_array<T>(std::size_t);

  std::size_t size_ = 0;
  Ptr<T> data_;
};

namespace detail {

// The bytes that `count` Ts and `extra` more take. Throws std::bad_array_new_length if no address space could hold
// them.
template <class T>
constexpr std::size_t array_bytes(std::size_t count, std::size_t extra) {
  if (count > kAddressMask / kSizeOf<T>) throw std::bad_array_new_length();
  return padded(count * kSizeOf<T>, extra, alignof(T));
}

// An array that needs destroying keeps its size in the word before its trailer.
inline std::size_t& array_size_at(void* trailer) { return static_cast<std::size_t*>(trailer)[-1]; }

template <class T>
inline constexpr Finalizer kArrayFinalizer{
    [](void* object, void* trailer) { std::destroy_n(static_cast<T*>(object), array_size_at(trailer)); }, true};

template <class T>
inline constexpr bool kZeroIsValue = std::is_arithmetic_v<T> || std::is_enum_v<T> || std::is_pointer_v<T>;
template <class T>
inline constexpr bool kZeroIsValue<Ptr<T>> = true;
template <class T>
inline constexpr bool kZeroIsValue<Array<T>> = true;

}  // namespace detail

// Makes `size` value-initialised elements. Throws as make() does.
template <class T>
Array<T> make_array(std::size_t size) {
  using Element = std::remove_cv_t<T>;
  constexpr detail::Kind kKind = detail::kind_of<Element>();
  constexpr bool kFinalized = kKind == detail::Kind::kFinalized;
  Array<T> array;
  if (size == 0) return array;
  const std::size_t bytes = detail::array_bytes<T>(size, kFinalized ? 2 * sizeof(void*) : 0);
  void* memory = detail::allocate(detail::PtrAccess::slot(array.data_), kKind, bytes, detail::kArrayName<Element>);
  if constexpr (!detail::kZeroIsValue<Element>) {
    std::uninitialized_value_construct_n(static_cast<Element*>(memory), size);
  }
  if constexpr (kFinalized) {
    auto& trailer = detail::trailer(memory, bytes);
    detail::array_size_at(&trailer) = size;
    trailer = &detail::kArrayFinalizer<Element>;
  }
  array.size_ = size;
  return array;
}

}  // namespace weft
