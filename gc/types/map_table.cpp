#include <algorithm>
#include <bit>
#include <cmath>
#include <stdexcept>
#include <weft/gc/map_table.hpp>

#include "base/fatal.hpp"

namespace weft::detail {
namespace {

constexpr std::size_t kMinBuckets = 8;

std::size_t buckets_for(std::size_t size, float max_load) {
  const double buckets = std::ceil(static_cast<double>(size) / max_load);
  return buckets > MapTable::kMaxBuckets ? SIZE_MAX : static_cast<std::size_t>(buckets);
}

}  // namespace

// Of two writers at once, one finds the flag set when it begins or clear when it ends. No user code runs meanwhile, so
// a value's constructor or destructor may use the map.
class MapTable::Writing {
 public:
  explicit Writing(MapTable& table) : table_(table) { turn(true); }
  ~Writing() { turn(false); }
  Writing(const Writing&) = delete;
  Writing& operator=(const Writing&) = delete;

 private:
  void turn(bool on) {
    signal_fence();
    if (table_.is_written() == on) [[unlikely]]
      base::fatal("concurrent map writes");
    __atomic_store_n(&table_.is_written_, on, __ATOMIC_RELAXED);
    signal_fence();
  }

  MapTable& table_;
};

void MapTable::fail_read() noexcept { base::fatal("concurrent map access and map write"); }

void MapTable::push_on_chain(MapLink& entry) noexcept {
  entry.chained = std::exchange(buckets_[bucket_of(entry.hash)], &entry);
}

void MapTable::link(Ptr<MapLink>& entry) noexcept {
  const Writing writing(*this);
  push_on_chain(*entry);
  MapLink* const previous = entry->previous = std::exchange(last_, entry.get());
  (previous != nullptr ? previous->next : first_) = std::move(entry);
  ++size_;
}

Ptr<MapLink> MapTable::unlink(MapLink& entry) noexcept {
  const Writing writing(*this);
  MapLink** in_chain = &buckets_[bucket_of(entry.hash)];
  while (*in_chain != &entry) in_chain = &(*in_chain)->chained;
  *in_chain = std::exchange(entry.chained, nullptr);

  MapLink* const previous = std::exchange(entry.previous, nullptr);
  (entry.next ? entry.next->previous : last_) = previous;
  Ptr<MapLink>& owner = previous != nullptr ? previous->next : first_;
  Ptr<MapLink> taken = owner;
  owner = std::move(entry.next);
  --size_;
  return taken;
}

void MapTable::reserve(std::size_t size) {
  if (size > limit_) rehash(buckets_for(size, max_load_));
}

void MapTable::rehash(std::size_t buckets) {
  buckets = std::max({buckets, buckets_for(size_, max_load_), kMinBuckets});
  if (buckets > kMaxBuckets) throw std::length_error("weft::Map: too many buckets");
  buckets = std::bit_ceil(buckets);
  if (buckets == buckets_.size()) return;
  const Writing writing(*this);
  buckets_ = make_array<MapLink*>(buckets);
  shift_ = static_cast<std::uint8_t>(64 - std::countr_zero(buckets));
  set_limit();
  for (MapLink* entry = first(); entry != nullptr; entry = entry->next.get()) push_on_chain(*entry);
}

void MapTable::set_limit() noexcept {
  const double limit = static_cast<double>(buckets_.size()) * std::min<double>(max_load_, kMaxBuckets);
  limit_ = static_cast<std::size_t>(std::min<double>(limit, kMaxBuckets));
}

void MapTable::set_max_load(float load) {
  if (!(load > 0)) throw std::invalid_argument("weft::Map::max_load_factor: the factor must be positive");
  max_load_ = load;
  set_limit();
}

void MapTable::swap(MapTable& other) noexcept {
  if (this == &other) return;
  const Writing writing(*this);
  const Writing writing_other(other);
  std::swap(buckets_, other.buckets_);
  first_.swap(other.first_);
  std::swap(last_, other.last_);
  std::swap(size_, other.size_);
  std::swap(limit_, other.limit_);
  std::swap(max_load_, other.max_load_);
  std::swap(shift_, other.shift_);
}

}  // namespace weft::detail
