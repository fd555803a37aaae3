// Goroutine-local storage.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <weft/rt/callback.hpp>

namespace weft {
namespace detail {

// Zero until it is first used. Never used twice, unlike an address.
using LocalKey = std::atomic<std::uint64_t>;

void* find_local(const LocalKey& key) noexcept;
void add_local(LocalKey& key, const Ptr<void>& value, void (*destroy)(void* value));

}  // namespace detail

// What `thread_local T` is to threads: each goroutine, and each plain thread, has a T of its own, which is
// value-initialised on first use. When the goroutine or thread ends, its values are destroyed, newest first.
template <class T>
class Local {
 public:
  constexpr Local() noexcept = default;
  Local(const Local&) = delete;
  Local& operator=(const Local&) = delete;

  [[nodiscard]] T& get() const {
    if (T* value = find()) return *value;
    const Ptr<T> value = detail::make_unfinalized<T>();
    detail::add_local(key_, value, [](void* spent) { static_cast<T*>(spent)->~T(); });
    return *value;
  }
  // Null if the caller has not used it yet.
  [[nodiscard]] T* find() const noexcept { return static_cast<T*>(detail::find_local(key_)); }
  T& operator*() const { return get(); }
  T* operator->() const { return std::addressof(get()); }

 private:
  mutable detail::LocalKey key_{0};
};

}  // namespace weft
