#include "rt/poll/seat.hpp"

#include <array>
#include <atomic>
#include <bit>
#include <cstddef>

#include "base/fatal.hpp"
#include "base/pages.hpp"

namespace weft::rt {
namespace {

// Each row is twice as long as the one before, so that seats never move, and only the pages in use cost memory.
constexpr std::size_t kFirstRow = 1024;
constinit std::array<std::atomic<Seat*>, 32> rows{};

Seat* add_row(std::atomic<Seat*>& row, std::size_t length) {
  const base::Range memory = base::remap({}, length * sizeof(Seat));
  if (memory.size == 0) base::fatal("out of memory: no room to keep track of {} more descriptors", length);
  auto* const fresh = reinterpret_cast<Seat*>(memory.base);
  Seat* other = nullptr;
  if (row.compare_exchange_strong(other, fresh)) return fresh;
  base::unreserve(memory);
  return other;
}

}  // namespace

Seat& seat_of(int number) {
  const std::size_t position = static_cast<std::size_t>(number) + kFirstRow;
  const std::size_t length = std::bit_floor(position);
  std::atomic<Seat*>& row = rows[static_cast<std::size_t>(std::countr_zero(length))];
  Seat* const seats = row;
  return (seats != nullptr ? seats : add_row(row, length))[position - length];
}

}  // namespace weft::rt
