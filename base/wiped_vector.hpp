#pragma once

#include <cstring>

#include "base/metadata.hpp"

namespace weft::base {

template <class T>
struct WipingAllocator : MetadataAllocator<T> {
  using MetadataAllocator<T>::MetadataAllocator;

  void deallocate(T* memory, std::size_t count) noexcept {
    explicit_bzero(memory, count * sizeof(T));
    MetadataAllocator<T>::deallocate(memory, count);
  }
};

// For addresses of managed objects. The leak detector searches freed memory too, and would take one that was left there
// for a pointer to whichever object gets that address next.
template <class T>
using WipedVector = std::vector<T, WipingAllocator<T>>;

}  // namespace weft::base
