// A profile's running totals, by stack. Entries are only ever added, with no lock and no malloc, so critical sections
// and signal handlers may record, and anyone may read meanwhile.
//
// Its memory is bounded. As it fills, new entries lose first their labels, then their outer frames, and at last
// everything but their values, so the totals stay right.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <string_view>
#include <weft/base/function_ref.hpp>

#include "base/unwind.hpp"

namespace weft::base {

struct SampleKey {
  Pcs pcs{};
  std::string_view labels{};  // in any encoding
  std::string_view type{};    // these two are an allocation's
  std::size_t size = 0;
};

class SampleTable {
 public:
  struct Entry {
    SampleKey key{};
    std::array<std::atomic<double>, 2> values{};  // statistics, which order nothing
    Entry* next = nullptr;

    void add(double first, double second);
  };

  // `capacity` is a power of two. The addresses are reserved on first use.
  constexpr explicit SampleTable(std::size_t capacity) : capacity_(capacity) {}

  // The entry holds a copy of the key.
  Entry& find(SampleKey key);
  // The same, with the caller's stack in the key.
  Entry& find_here(SampleKey key);

  // Leaves out those whose first value is 0.
  void for_each(FunctionRef<void(const Entry&)> visit) const;
  // While nobody else is using it.
  void clear();

 private:
  using Chain = std::atomic<Entry*>;

  [[nodiscard]] std::size_t chain_count() const { return capacity_ / 1024; }
  Chain* chains();
  Entry* find_or_add(Chain* chains, const SampleKey& key, std::size_t limit);

  std::size_t capacity_;
  std::atomic<Chain*> chains_{nullptr};  // The entries follow them.
  std::atomic<std::size_t> used_{0};
  Entry overflow_;
};

}  // namespace weft::base
