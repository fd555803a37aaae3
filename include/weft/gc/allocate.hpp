// Size classes and the inline allocation path.
#pragma once

#include <cstddef>
#include <cstdint>
#include <weft/base/thread_state.hpp>
#include <weft/gc/slot.hpp>

namespace weft::detail {

// What the collector does with an object. A span holds one kind.
enum class Kind : std::uint8_t {
  kData,       // holds no Ptr, so it is not scanned
  kCell,       // a Cell; not scanned, but visited after each mark
  kScanned,    // scanned conservatively
  kFinalized,  // scanned, and its slot ends with a pointer to a Finalizer
  kTyped,      // scanned as the Layout at the end of its slot says
};
inline constexpr std::size_t kKinds = 5;

inline constexpr std::size_t kMaxSmallSize = 32768;
inline constexpr std::size_t kMaxAlignment = 8192;
inline constexpr std::size_t kSizeClasses = 81;  // Class 0 is for large objects, which get pages of their own.

// Steps of 8 bytes up to 128, then eight classes to each doubling. A size that is a multiple of some alignment lands in
// a class that is one too, so objects are aligned with no more work.
constexpr std::size_t size_class(std::size_t bytes) {
  if (bytes > kMaxSmallSize) return 0;
  if (bytes <= 128) return bytes == 0 ? 1 : (bytes + 7) / 8;
  const auto shift = static_cast<std::size_t>(60 - __builtin_clzll(bytes - 1));
  return (shift - 3) * 8 + ((bytes - 1) >> shift) + 1;
}

constexpr std::size_t class_size(std::size_t size_class) {
  return size_class <= 16 ? size_class * 8 : ((size_class - 1) % 8 + 9) << ((size_class - 1) / 8 + 2);
}

// The size of the slot that an object of `bytes` gets.
constexpr std::size_t slot_size(std::size_t bytes) {
  return bytes > kMaxSmallSize ? (bytes + kMaxAlignment - 1) / kMaxAlignment * kMaxAlignment
                               : class_size(size_class(bytes));
}

constexpr std::size_t span_class(Kind kind, std::size_t bytes) {
  return static_cast<std::size_t>(kind) * kSizeClasses + size_class(bytes);
}

// Zeroed slots, already accounted for, that only one P allocates from.
struct Run {
  std::uintptr_t next = 0;
  std::uintptr_t end = 0;
};

// Text with "T = " and the type's name in it, for the heap profile. It needs neither RTTI nor a complete type.
template <class T>
constexpr const char* named() {
  return static_cast<const char*>(__PRETTY_FUNCTION__);
}
template <class T>
inline constexpr const char* kTypeName = named<T>();
template <class T>
inline constexpr const char* kArrayName = named<T[]>();  // NOLINT(modernize-avoid-c-arrays)

void* allocate_slowly(Slot& owner, Kind kind, std::size_t bytes, const char* type);

// Returns zeroed memory, with `owner`, which must be null, already holding it. May assist the collector or park the
// goroutine. Throws std::bad_alloc. `type` is a kTypeName, or a plain name.
[[gnu::always_inline]] inline void* allocate(Slot& owner, Kind kind, std::size_t bytes,
                                             const char* type = "(runtime)") {
  ThreadState& thread = thread_state();
  thread.allocating = true;
  signal_fence();
  Run& run = thread.runs[span_class(kind, bytes)];
  const std::uintptr_t object = run.next;
  const bool found = object != run.end;
  if (found) [[likely]]
    run.next = object + class_size(size_class(bytes));
  signal_fence();
  thread.allocating = false;
  if (!found) [[unlikely]]
    return allocate_slowly(owner, kind, bytes, type);
  if (object == 0) __builtin_unreachable();
  owner.fill(object);
  return reinterpret_cast<void*>(object);
}

// How to destroy a dead object.
struct Finalizer {
  void (*destroy)(void* object, void* trailer);
  bool is_storage;  // Storage is destroyed only once no pending destructor can reach it.
};

// The last word of the slot of a kFinalized object of `bytes`. It is null until the object is whole.
inline const Finalizer*& trailer(void* object, std::size_t bytes) {
  return *reinterpret_cast<const Finalizer**>(static_cast<char*>(object) + slot_size(bytes) - sizeof(void*));
}

// The size of an object that has `extra` bytes after it and must stay aligned.
constexpr std::size_t padded(std::size_t bytes, std::size_t extra, std::size_t alignment) {
  return (bytes + extra + alignment - 1) / alignment * alignment;
}

}  // namespace weft::detail
