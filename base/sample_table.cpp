#include "base/sample_table.hpp"

#include <algorithm>
#include <functional>
#include <new>

#include "base/guest_frames.hpp"
#include "base/pages.hpp"
#include "base/tools/race.hpp"

namespace weft::base {
namespace {

constexpr std::size_t kShortStack = 12;

std::size_t hash_of(const SampleKey& key) {
  const std::hash<std::string_view> hash;
  const std::string_view pcs(reinterpret_cast<const char*>(key.pcs.data()), key.pcs.size_bytes());
  return hash(pcs) + 3 * hash(key.labels) + 5 * hash(key.type) + key.size / sizeof(void*);
}

bool are_equal(const SampleKey& a, const SampleKey& b) {
  return a.size == b.size && std::equal(a.pcs.begin(), a.pcs.end(), b.pcs.begin(), b.pcs.end()) &&
         a.labels == b.labels && a.type == b.type;
}

// Copies the key's contents to just after the entry.
SampleTable::Entry* make_entry(char* memory, const SampleKey& key) {
  auto* pcs = reinterpret_cast<std::uintptr_t*>(memory + sizeof(SampleTable::Entry));
  auto* labels = reinterpret_cast<char*>(std::copy(key.pcs.begin(), key.pcs.end(), pcs));
  char* type = std::copy(key.labels.begin(), key.labels.end(), labels);
  std::copy(key.type.begin(), key.type.end(), type);
  return new (memory) SampleTable::Entry{
      .key = {{pcs, key.pcs.size()}, {labels, key.labels.size()}, {type, key.type.size()}, key.size}};
}

}  // namespace

void SampleTable::Entry::add(double first, double second) {
  if (first != 0) values[0].fetch_add(first, std::memory_order_relaxed);
  if (second != 0) values[1].fetch_add(second, std::memory_order_relaxed);
}

SampleTable::Chain* SampleTable::chains() {
  Chain* chains = chains_;
  if (chains != nullptr) return chains;
  const Range range = map_pages(capacity_);
  if (!chains_.compare_exchange_strong(chains, reinterpret_cast<Chain*>(range.base))) unreserve(range);
  return chains_;
}

// Null if a new entry would take the table past `limit` bytes.
SampleTable::Entry* SampleTable::find_or_add(Chain* chains, const SampleKey& key, std::size_t limit) {
  Chain& chain = chains[hash_of(key) & (chain_count() - 1)];
  Entry* fresh = nullptr;
  for (Entry* head = chain;;) {
    for (Entry* entry = head; entry != nullptr; entry = entry->next) {
      if (are_equal(entry->key, key)) return entry;
    }
    if (fresh == nullptr) {
      const std::size_t bytes =
          round_up(sizeof(Entry) + key.pcs.size_bytes() + key.labels.size() + key.type.size(), alignof(Entry));
      std::size_t offset = used_;
      do {
        if (chain_count() * sizeof(Chain) + offset + bytes > limit) return nullptr;
      } while (!used_.compare_exchange_weak(offset, offset + bytes));
      fresh = make_entry(reinterpret_cast<char*>(chains + chain_count()) + offset, key);
    }
    fresh->next = head;
    if (chain.compare_exchange_strong(head, fresh)) return fresh;
  }
}

SampleTable::Entry& SampleTable::find(SampleKey key) {
  const race::Unwatched unwatched;
  Chain* const all = chains();
  if (all == nullptr) return overflow_;
  if (Entry* entry = key.labels.empty() ? nullptr : find_or_add(all, key, capacity_ / 2)) return *entry;
  key.labels = {};
  if (Entry* entry = find_or_add(all, key, capacity_ / 4 * 3)) return *entry;
  key.pcs = key.pcs.first(std::min(key.pcs.size(), kShortStack));
  Entry* entry = find_or_add(all, key, capacity_);
  return entry != nullptr ? *entry : overflow_;
}

[[gnu::noinline]] SampleTable::Entry& SampleTable::find_here(SampleKey key) {
  std::array<std::uintptr_t, kMaxStackDepth> pcs;
  const std::size_t guest_depth = unwind_guest_here(pcs);
  key.pcs = Pcs(pcs).first(guest_depth != 0 ? guest_depth : unwind_for_sample(pcs, {}));
  return find(key);
}

void SampleTable::for_each(FunctionRef<void(const Entry&)> visit) const {
  const auto visit_used = [&](const Entry& entry) {
    if (entry.values[0] != 0) visit(entry);
  };
  if (const Chain* chains = chains_) {
    for (const Chain& chain : std::span(chains, chain_count())) {
      for (const Entry* entry = chain; entry != nullptr; entry = entry->next) visit_used(*entry);
    }
  }
  visit_used(overflow_);
}

void SampleTable::clear() {
  if (Chain* chains = chains_.exchange(nullptr)) unreserve({reinterpret_cast<std::uintptr_t>(chains), capacity_});
  used_ = 0;
  for (std::atomic<double>& value : overflow_.values) value = 0;
}

}  // namespace weft::base
