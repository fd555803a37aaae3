#include "gc/mark/layout.hpp"

#include <algorithm>
#include <bit>

namespace weft::gc {
namespace {

constexpr std::size_t kWord = sizeof(std::uintptr_t);

// Relaxed: a layout is constant, and a marker that finds none has nothing from the snapshot to miss.
const Layout** layout_slot(std::uintptr_t object, std::size_t slot_size) {
  return reinterpret_cast<const Layout**>(object + slot_size - kWord);
}

void visit_words(const Layout& layout, std::uintptr_t element, PointerVisitor visit) {
  const auto* words = reinterpret_cast<const std::uintptr_t*>(element);
  const std::size_t count = element % kWord == 0 ? layout.size / kWord : 0;
  const auto visit_word = [&](std::size_t i) {
    if (const std::uintptr_t word = __atomic_load_n(words + i, __ATOMIC_RELAXED); word != 0) visit(words + i, word);
  };
  const std::uint64_t in_element = count < 64 ? (std::uint64_t{1} << count) - 1 : ~std::uint64_t{0};
  for (std::uint64_t bits = layout.pointers & in_element; bits != 0; bits &= bits - 1)
    visit_word(std::countr_zero(bits));
  for (std::size_t i = 64; i < count; ++i) visit_word(i);
}

}  // namespace

void set_layout(void* object, std::size_t slot_size, const Layout* layout) {
  __atomic_store_n(layout_slot(reinterpret_cast<std::uintptr_t>(object), slot_size), layout, __ATOMIC_RELAXED);
  detail::signal_fence();
}

void trace_typed(const Object& object, Range part, PointerVisitor visit) {
  const Layout* layout = __atomic_load_n(layout_slot(object.address, object.size), __ATOMIC_RELAXED);
  if (layout == nullptr) return;
  const std::size_t size = layout->size;
  const std::size_t offset = part.base - object.address;
  const std::uintptr_t limit = object.address + object.size - kWord;
  for (std::uintptr_t element = object.address + (offset == 0 ? 0 : (offset + size - 1) / size * size);
       element < part.end() && element + size <= limit; element += size) {
    if (layout->trace != nullptr) {
      layout->trace(reinterpret_cast<const void*>(element), &visit);
    } else {
      visit_words(*layout, element, visit);
    }
  }
}

bool try_trace_typed(const Object& object, PointerVisitor visit) {
  if (!is_typed(object)) return false;
  trace_typed(object, {object.address, object.size}, visit);
  return true;
}

}  // namespace weft::gc
