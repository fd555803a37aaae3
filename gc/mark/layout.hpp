// Objects whose makers say where their pointers are: those of Kind::kTyped.
//
// Such an object is an array of elements, and its slot ends with a pointer to their Layout. That is null until the
// maker has set it, and so far the object holds nothing.
#pragma once

#include <cstddef>
#include <cstdint>
#include <weft/base/function_ref.hpp>

#include "gc/heap/span.hpp"

namespace weft::gc {

// `slot` is null if the word was decoded.
using PointerVisitor = FunctionRef<void(const std::uintptr_t* slot, std::uintptr_t word)>;

struct Layout {
  const char* name;
  std::size_t size;        // of an element; not 0
  std::uint64_t pointers;  // a bit for each of its first 64 words; any later word may be a pointer
  void (*trace)(const void* element, PointerVisitor* visit);  // if not null, it stands in for `pointers`
};

inline bool is_typed(const Object& object) { return object.span->kind() == Kind::kTyped; }

void set_layout(void* object, std::size_t slot_size, const Layout* layout);

// Visits the pointers of the elements that start in `part` of a typed object.
void trace_typed(const Object& object, Range part, PointerVisitor visit);
// All of them, if the object is typed. Returns whether it is.
bool try_trace_typed(const Object& object, PointerVisitor visit);

}  // namespace weft::gc
