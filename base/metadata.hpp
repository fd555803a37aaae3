// Memory for the runtime's own records. It comes from mimalloc, which has no lock that a stopped goroutine could be
// holding, whichever malloc the host uses. Not for signal handlers: the host's malloc may be mimalloc too.
#pragma once

#include <map>
#include <new>
#include <utility>
#include <vector>

#include "base/fatal.hpp"
#include "base/tools/race.hpp"

namespace weft::base {

// Running out is fatal.
void* allocate_metadata(std::size_t bytes, std::size_t alignment) noexcept;
void free_metadata(void* memory) noexcept;
// Also gives a large block's pages back. mimalloc would keep them for the thread, which may never need as much again.
void free_metadata(void* memory, std::size_t bytes) noexcept;

// A thread's first record takes a whole segment of addresses. This lets a new thread learn that it cannot have one.
bool can_allocate_metadata() noexcept;

template <class T, class... Args>
T* new_metadata(Args&&... args) {
  const race::Unwatched unwatched;
  return new (allocate_metadata(sizeof(T), alignof(T))) T(std::forward<Args>(args)...);
}

// Null is ignored.
template <class T>
void delete_metadata(T* record) {
  if (record != nullptr) record->~T();
  free_metadata(record);
}

template <class T>
struct MetadataAllocator {
  using value_type = T;

  MetadataAllocator() = default;
  template <class U>
  constexpr MetadataAllocator(const MetadataAllocator<U>& /*other*/) noexcept {}

  // NOLINTNEXTLINE(bugprone-sizeof-expression): T may well be a pointer
  T* allocate(std::size_t count) { return static_cast<T*>(allocate_metadata(count * sizeof(T), alignof(T))); }
  // NOLINTNEXTLINE(bugprone-sizeof-expression): likewise
  void deallocate(T* memory, std::size_t count) noexcept { free_metadata(memory, count * sizeof(T)); }
  friend bool operator==(MetadataAllocator, MetadataAllocator) = default;
};

template <class T>
using MetadataVector = std::vector<T, MetadataAllocator<T>>;

template <class Key, class Value>
using MetadataMap = std::map<Key, Value, std::less<>, MetadataAllocator<std::pair<const Key, Value>>>;

// A global whose destructor never runs, since the runtime's threads outlive static destructors.
template <class T>
union Immortal {
  constexpr Immortal() : value() {}
  ~Immortal() {}  // NOLINT(modernize-use-equals-default): that would be deleted
  T* operator->() noexcept { return &value; }
  T& operator*() noexcept { return value; }

  T value;
};

}  // namespace weft::base
