#include "rt/sync/lot.hpp"

#include <array>
#include <boost/intrusive/set.hpp>
#include <mutex>
#include <new>
#include <utility>

namespace weft::rt {
namespace {

using Key = std::pair<const void*, WaitReason>;

struct Parked : Waiter, boost::intrusive::set_base_hook<boost::intrusive::optimize_size<true>> {};

struct KeyOf {
  using type = Key;
  Key operator()(const Parked& parked) const { return {parked.object, parked.wait->reason()}; }
};

// A tree, so that a million different addresses cost no more than their logarithm. Equal keys stay in order.
using Tree = boost::intrusive::multiset<Parked, boost::intrusive::key_of_value<KeyOf>,
                                        boost::intrusive::constant_time_size<false>>;

constexpr unsigned kBucketBits = 9;

}  // namespace

struct alignas(base::kCacheLine) LotBucket {
  // Made on first use, and never destroyed, so that sync objects work in static constructors and destructors.
  Tree& tree() {
    if (!std::exchange(has_tree, true)) new (storage.data()) Tree();
    return *std::launder(reinterpret_cast<Tree*>(storage.data()));
  }

  base::SpinLock lock;
  bool has_tree = false;
  alignas(Tree) std::array<std::byte, sizeof(Tree)> storage{};
};

namespace {

using Buckets = std::array<LotBucket, 1U << kBucketBits>;
constinit Buckets cond_buckets;
constinit Buckets other_buckets;

LotBucket& bucket_for(const void* address, WaitReason reason) {
  Buckets& buckets = reason == WaitReason::kCond ? cond_buckets : other_buckets;
  return buckets[reinterpret_cast<std::uintptr_t>(address) * 0x9e3779b97f4a7c15 >> (64 - kBucketBits)];
}

}  // namespace

Lot::Lot(const void* address, WaitReason reason)
    : address_(address), reason_(reason), bucket_(&bucket_for(address, reason)) {
  base::Critical::enter();
  bucket_->lock.lock();
}

Lot::~Lot() {
  if (bucket_ != nullptr) unlock();
}

void Lot::unlock() {
  std::exchange(bucket_, nullptr)->lock.unlock();
  base::Critical::leave();
}

[[gnu::noinline]] std::uint8_t Lot::wait(const Options& options) {
  Parked parked;
  parked.object = address_;
  parked.value = options.value;
  Wait wait(reason_, std::span(&parked, 1), options.deadline);
  LotBucket& bucket = *bucket_;
  Tree& tree = bucket.tree();
  const Key key{address_, reason_};
  tree.insert_before(options.at_front ? tree.lower_bound(key) : tree.upper_bound(key), parked);
  if (options.queued_as != nullptr) *options.queued_as = &parked;
  wait.commit();
  unlock();
  const std::uint8_t result = wait.park();
  if (result == Wait::kTimedOut) {
    const base::Critical critical;
    const std::lock_guard lock(bucket.lock);
    if (parked.is_linked()) tree.erase(tree.iterator_to(parked));
  }
  return result;
}

Waiter* Lot::front() const {
  Tree& tree = bucket_->tree();
  const Key key{address_, reason_};
  const auto first = tree.lower_bound(key);
  return first != tree.end() && KeyOf()(*first) == key ? &*first : nullptr;
}

bool Lot::release(Waiter& waiter, std::uint8_t result) {
  auto& parked = static_cast<Parked&>(waiter);
  bucket_->tree().erase(bucket_->tree().iterator_to(parked));
  if (!parked.wait->claim(&parked, result)) return false;
  wakeups_.add(parked);
  return true;
}

void Lot::release_all(std::uint8_t result) {
  while (front() != nullptr) release_front(result);
}

}  // namespace weft::rt
