// C has no Ptr, so a pointer on its way to a plain thread is given a root here first.
#pragma once

#include <weft/gc/ptr.hpp>

namespace weft::capi {

// Holds whatever `word` points into for a plain thread. Something else must keep that alive until this returns.
void hold(const void* word);

template <class T>
T* hand_out(const Ptr<T>& object) {
  if (detail::thread_state().goroutine == nullptr) hold(object.get());
  return object.get();
}

// The collector finds `pointer` in the calling goroutine until here.
[[gnu::always_inline]] inline void keep_alive(const void* pointer) { asm volatile("" : : "r"(pointer) : "memory"); }

}  // namespace weft::capi
