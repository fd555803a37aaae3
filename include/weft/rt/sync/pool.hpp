#pragma once

#include <atomic>
#include <cstdint>
#include <weft/gc/make.hpp>

namespace weft {
namespace detail {

// A pool is only a name. Its objects are kept by the runtime, apart for each P.
class PoolName {
 public:
  void put(const void* object) noexcept;
  // Leaves `result`, which must be null, so if the pool is empty.
  void take(Slot& result) noexcept;

 private:
  std::atomic<std::uint64_t> serial_{0};
};

}  // namespace detail

// Spare managed objects, for those that cost more to build than to reset. One that stays in the pool is kept through
// the next collection and dropped by the one after.
template <class T>
class Pool {
 public:
  using Factory = Ptr<T> (*)();

  constexpr Pool() noexcept requires std::is_default_constructible_v<T> : factory_([] { return make<T>(); }) {}
  constexpr explicit Pool(Factory factory) noexcept : factory_(factory) {}
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;

  // Any spare object, as it was put, or else a new one. Null if there is none and the factory is null.
  [[nodiscard]] Ptr<T> get() {
    Ptr<T> object = try_get();
    if (!object && factory_ != nullptr) object = factory_();
    return object;
  }

  // Null if there is no spare object.
  [[nodiscard]] Ptr<T> try_get() noexcept {
    Ptr<T> object;
    name_.take(detail::PtrAccess::slot(object));
    return object;
  }

  // Null is ignored.
  void put(const Ptr<T>& object) noexcept {
    if (object) name_.put(object.get());
  }

 private:
  detail::PoolName name_;
  Factory factory_;
};

}  // namespace weft
