// Scopes, roots and weak references.
#include "capi/holding.hpp"

#include <deque>
#include <weft/gc/weak.hpp>
#include <weft/rt/local.hpp>

#include "capi/errors.hpp"
#include "gc/heap/arena.hpp"
#include "rt/goroutine/goroutine.hpp"

using namespace weft;
using namespace weft::capi;
using detail::PtrAccess;

struct weft_root {
  Ptr<void> object;
};

namespace {

constinit Local<std::deque<Ptr<const void>>> held;

bool is_managed(const void* word) {
  return gc::arena.heap.contains(reinterpret_cast<std::uintptr_t>(word) & detail::kAddressMask);
}

// Null in a goroutine, which may yet have a list from inside blocking().
auto* find_held() { return rt::current_goroutine() == nullptr ? held.find() : nullptr; }

}  // namespace

void capi::hold(const void* word) {
  if (rt::current_goroutine() == nullptr && is_managed(word)) held->push_back(PtrAccess::adopt(word));
}

size_t weft_scope_open() {
  const auto* objects = find_held();
  return objects != nullptr ? objects->size() : 0;
}

void weft_scope_close(size_t scope) {
  if (auto* objects = find_held(); objects != nullptr && scope < objects->size()) objects->resize(scope);
}

weft_status weft_hold(void* object) {
  return guarded([&] { hold(object); });
}

weft_root* weft_root_new(void* object) {
  return guarded([&] { return new weft_root{PtrAccess::adopt(object)}; });
}

void* weft_root_get(const weft_root* root) { return root != nullptr ? root->object.get() : nullptr; }

void weft_root_set(weft_root* root, void* object) { root->object = PtrAccess::adopt(object); }

void weft_root_free(weft_root* root) { delete root; }

weft_weak* weft_weak_new(void* object) {
  return guarded([&] {
    if (!gc::arena.heap.contains(reinterpret_cast<std::uintptr_t>(object))) {
      throw std::invalid_argument("weft_weak_new: that is not a plain pointer to a managed object");
    }
    const Ptr<detail::Cell> cell = detail::make_weak_cell(object);
    keep_alive(object);
    return reinterpret_cast<weft_weak*>(hand_out(cell));
  });
}

void* weft_weak_get(weft_weak* weak) {
  return guarded([&] {
    Ptr<void> object;
    if (weak != nullptr) detail::lock_weak_cell(*reinterpret_cast<detail::Cell*>(weak), PtrAccess::slot(object));
    return hand_out(object);
  });
}
