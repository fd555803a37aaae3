#include <algorithm>
#include <stdexcept>
#include <weft/rt/selector.hpp>

namespace weft {
namespace {

template <class T>
void grow(Array<T>& array, std::size_t size) {
  Array<T> larger = make_array<T>(size);
  std::copy(array.begin(), array.end(), larger.begin());
  array = std::move(larger);
}

}  // namespace

Selector::~Selector() {
  for (const Entry& entry : entries_.slice(0, size_)) entry.destroy(entry.object.get());
}

void Selector::make_room() {
  const std::size_t larger = std::max<std::size_t>(4, 2 * size_);
  if (size_ == ops_.size()) grow(ops_, larger);
  if (size_ == entries_.size()) grow(entries_, larger);
}

std::size_t Selector::add(const detail::ChannelOp& op, Entry entry) noexcept {
  ops_[size_] = op;
  entries_[size_] = std::move(entry);
  if (op.channel != nullptr) ++enabled_;
  return size_++;
}

void Selector::disable(std::size_t index) {
  if (index >= size_) throw std::out_of_range("weft::Selector::disable: there is no such case");
  if (std::exchange(ops_[index].channel, nullptr) != nullptr) --enabled_;
}

std::optional<std::size_t> Selector::poll() {
  const detail::Selected selected = detail::select_ops({ops_.data(), size_}, false);
  if (selected.index == size_) return std::nullopt;
  return finish(selected);
}

std::size_t Selector::finish(detail::Selected selected) {
  if (ops_[selected.index].is_send) disable(selected.index);
  const Entry entry = entries_[selected.index];
  entry.finish(entry.object.get(), selected.received);
  return selected.index;
}

}  // namespace weft
