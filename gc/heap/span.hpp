// A span is a run of pages cut into equal slots, with one state byte for each slot.
//
// A state is free or one of two colours. `black` is the colour of whatever is allocated or marked now. A cycle begins
// by swapping the colours, which turns every object white at once; sweeping frees what is still white. Since a state is
// a whole byte and markers only ever store black over white, marking needs no atomic read-modify-write: two markers
// that race merely scan an object twice. Grey objects are the black ones on a marker's stack.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <weft/gc/allocate.hpp>

#include "gc/heap/arena.hpp"

namespace weft::gc {

inline constexpr std::size_t kSpanClasses = detail::kKinds * detail::kSizeClasses;

inline constexpr std::uint8_t kFree = 0;
inline constexpr std::uint8_t kColours = 3;       // 1 or 2
inline constexpr std::uint8_t kWatched = 4;       // with white: an Inquiry wants to hear when this is marked
inline constexpr std::uint8_t kQuarantined = 32;  // dead, but not free until the next sweep: for ASan and Valgrind

// Changes only in a pause.
inline constinit std::uint8_t black = 1;
inline std::uint8_t white() { return black ^ kColours; }

// Owned by the allocator or sweeper that has taken it off its list. Markers use its constant fields and its states.
struct Span {
  Span* next = nullptr;
  Range pages;
  std::size_t slot_size = 0;
  std::uint32_t slots = 0;
  std::uint32_t cursor = 0;  // no slot before this one is free
  std::uint16_t span_class = 0;
  bool zeroed = false;        // its free slots have never been written
  std::uint16_t taken = 0;    // slots that are allocated
  std::uint16_t counted = 0;  // what that was when the heap's totals last took it in

  // Returns null if there is no memory for the record. `pages` must already belong to the caller.
  static Span* create(std::size_t span_class, Range pages, bool zeroed);
  // Forgets the span, but does not free its pages.
  static void destroy(Span* span);
  // How many bytes of pages a span of a small class takes.
  static std::size_t bytes_for(std::size_t span_class);

  [[nodiscard]] Kind kind() const { return static_cast<Kind>(span_class / detail::kSizeClasses); }
  [[nodiscard]] std::uintptr_t address(std::size_t slot) const { return pages.base + slot * slot_size; }
  // One for each slot, then at least one that stays free, for pointers past the last slot.
  std::uint8_t* states() { return reinterpret_cast<std::uint8_t*>(this + 1); }

  // Takes the next free slots, `most` bytes of them or one slot, zeroed and black. Empty if the span is full.
  detail::Run claim(std::size_t most);
  // Gives back what is left of the last claim.
  void unclaim(detail::Run run);

  enum class Fill : std::uint8_t { kEmpty, kPartial, kFull };
  Fill sweep();
};

// An allocated slot.
struct Object {
  std::uintptr_t address = 0;
  std::size_t size = 0;
  Span* span = nullptr;
  std::uint8_t* state_byte = nullptr;

  // Relaxed: a state publishes nothing. An object's contents reach the marker through the pause that whitened it.
  [[nodiscard]] std::uint8_t state() const { return __atomic_load_n(state_byte, __ATOMIC_RELAXED); }
  void set_state(std::uint8_t state) const { __atomic_store_n(state_byte, state, __ATOMIC_RELAXED); }
  [[nodiscard]] bool is_allocated() const { return (state() & kColours) != 0; }
  [[nodiscard]] bool is_white() const { return (state() & white()) != 0; }
  explicit operator bool() const { return span != nullptr; }
};

// The slot around `address`, which may be free. Null if the address is in no span. Spans must not be freed meanwhile:
// either a cycle is marking, or the caller knows the object to be alive.
inline Object find_slot(std::uintptr_t address) {
  if (!arena.heap.contains(address)) return {};
  const Page& page = arena.page(address);
  Span* span = __atomic_load_n(&page.span, __ATOMIC_ACQUIRE);  // pairs with Span::create, for the fields below
  if (span == nullptr) return {};
  if (page.words == 0) [[unlikely]]
    return {span->pages.base, span->slot_size, span, span->states()};
  const std::size_t offset = address % kPageSize + (std::size_t{page.index} << kPageShift);
  const std::size_t slot = offset * page.magic >> 32U;
  const std::size_t size = page.words * sizeof(void*);
  return {address - offset + slot * size, size, span, span->states() + slot};
}

}  // namespace weft::gc
