// Allocation for C.
#include <weft/weft.h>

#include <algorithm>
#include <stdexcept>
#include <weft/gc/allocate.hpp>
#include <weft/gc/collector.hpp>

#include "capi/errors.hpp"
#include "capi/holding.hpp"
#include "gc/mark/layout.hpp"

using namespace weft;
using namespace weft::capi;
using detail::Kind;
using detail::ThreadState;

static_assert(offsetof(weft_detail_thread, quiet) == offsetof(ThreadState, quiet) &&
              offsetof(weft_detail_thread, runs) == offsetof(ThreadState, runs) &&
              offsetof(weft_detail_thread, allocating) == offsetof(ThreadState, allocating));
static_assert(sizeof(weft_detail_run) == sizeof(detail::Run) &&
              offsetof(weft_detail_run, end) == offsetof(detail::Run, end));
static_assert(Kind{WEFT_DETAIL_DATA} == Kind::kData && Kind{WEFT_DETAIL_SCANNED} == Kind::kScanned &&
              Kind{WEFT_DETAIL_TYPED} == Kind::kTyped && WEFT_DETAIL_SIZE_CLASSES == detail::kSizeClasses);
static_assert([] {
  for (std::size_t bytes = 1; bytes <= WEFT_DETAIL_MOST_INLINE; ++bytes) {
    const std::size_t words = (bytes + 7) / 8;
    if (detail::size_class(bytes) != words || detail::class_size(words) != words * 8) return false;
  }
  return true;
}());
static_assert(sizeof(weft_type) == sizeof(gc::Layout) && offsetof(weft_type, size) == offsetof(gc::Layout, size) &&
              offsetof(weft_type, pointers) == offsetof(gc::Layout, pointers) &&
              offsetof(weft_type, trace) == offsetof(gc::Layout, trace));

namespace {

constexpr const char* kUntyped = "(C)";

Ptr<void> allocate(Kind kind, std::size_t bytes, const char* type) {
  Ptr<void> object;
  detail::allocate(detail::PtrAccess::slot(object), kind, bytes, type);
  return object;
}

// Before a size is added to.
void check_size(std::size_t size, std::size_t count) {
  if (count != 0 && size > detail::kAddressMask / count) throw std::bad_alloc();
}

// The C function is in the word before the trailer.
weft_function& function_before(void* trailer) { return static_cast<weft_function*>(trailer)[-1]; }

constexpr detail::Finalizer kFinalizer{[](void* object, void* trailer) { function_before(trailer)(object); }, false};

}  // namespace

void* weft_detail_alloc(int kind, size_t bytes) {
  return guarded([&] { return hand_out(allocate(static_cast<Kind>(kind), bytes, kUntyped)); });
}

void* weft_detail_alloc_typed(const weft_type* type, size_t count) {
  return guarded([&] {
    if (required(type, "weft_alloc_typed: the type")->size == 0) {
      throw std::invalid_argument("weft_alloc_typed: the type's size is 0");
    }
    check_size(type->size, count);
    const std::size_t bytes = weft_detail_typed_bytes(type->size, count);
    const Ptr<void> object = allocate(Kind::kTyped, bytes, type->name != nullptr ? type->name : kUntyped);
    gc::set_layout(object.get(), detail::slot_size(bytes), reinterpret_cast<const gc::Layout*>(type));
    return hand_out(object);
  });
}

void* weft_alloc_finalized(size_t bytes, weft_function finalize) {
  return guarded([&] {
    required(finalize, "weft_alloc_finalized: the finalizer");
    check_size(bytes, 1);
    const std::size_t total = std::max<std::size_t>(bytes, 1) + 2 * sizeof(void*);
    const Ptr<void> object = allocate(Kind::kFinalized, total, kUntyped);
    void* const result = hand_out(object);  // First, so that a failure finalizes nothing.
    const detail::Finalizer*& trailer = detail::trailer(result, total);
    function_before(static_cast<void*>(&trailer)) = finalize;
    trailer = &kFinalizer;
    return result;
  });
}

void weft_trace(weft_tracer* tracer, const void* target) {
  (*reinterpret_cast<gc::PointerVisitor*>(tracer))(nullptr,
                                                   reinterpret_cast<std::uintptr_t>(target) & detail::kAddressMask);
}

weft_status weft_collect() { return guarded(collect); }

weft_status weft_set_gc_percent(int percent) {
  return guarded([&] { set_gc_percent(percent); });
}

weft_status weft_set_memory_limit(size_t bytes) {
  return guarded([&] { set_memory_limit(bytes); });
}
