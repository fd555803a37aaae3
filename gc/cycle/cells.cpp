#include "gc/cycle/cells.hpp"

#include <new>

#include "gc/cycle/allocation.hpp"
#include "gc/cycle/marking.hpp"
#include "gc/heap/heap.hpp"

namespace weft {
namespace {

using detail::Cell;

// From the end of marking until every cell has been visited, a cell may still name a dead object, and colours tell. The
// visitor lets nothing be marked or swept until those who are reading colours have finished. The flag and the count are
// sequentially consistent: each side writes one and then reads the other.
constinit std::atomic<bool> cells_are_stale{false};
constinit std::atomic<int> colour_readers{0};

std::uintptr_t surviving_target(const Cell& cell) {
  ++colour_readers;
  const bool stale = cells_are_stale;
  const std::uintptr_t target = cell.target;
  const bool dead = stale && target != 0 && gc::find_slot(target).is_white();
  --colour_readers;
  return dead ? 0 : target;
}

// Its memory is zeroed already, and the collector may be reading it.
Ptr<Cell> make_cell() {
  Ptr<Cell> cell;
  detail::allocate(detail::PtrAccess::slot(cell), gc::Kind::kCell, sizeof(Cell));
  return cell;
}

}  // namespace

void gc::mark_cells_stale() { cells_are_stale = true; }

std::size_t gc::visit_cells() {
  std::size_t native_bytes = 0;
  heap::each_unswept_span(Kind::kCell, [&](Span& span) {
    // White cells too: a destructor may yet lock one.
    heap::each_object(span, [&](const Object& object) {
      Cell& cell = *reinterpret_cast<Cell*>(object.address);
      const Object target = find_slot(cell.target.load(std::memory_order_acquire));  // it may be in a new span
      if (target && target.is_white()) cell.target.store(0, std::memory_order_relaxed);
      if (!object.is_white()) native_bytes += cell.native_bytes.load(std::memory_order_relaxed);
    });
  });
  cells_are_stale = false;
  for (base::Backoff backoff; colour_readers != 0;) backoff.wait();
  return native_bytes;
}

Ptr<Cell> detail::make_weak_cell(const volatile void* target) {
  Ptr<Cell> cell = make_cell();
  cell->target.store(reinterpret_cast<std::uintptr_t>(target), std::memory_order_release);
  return cell;
}

void detail::lock_weak_cell(Cell& cell, Slot& result) noexcept {
  const gc::MutatorScope mutator;
  const std::uintptr_t target = cells_are_stale ? surviving_target(cell) : cell.target.load();
  if (target != 0 && gc::epoch.marking) gc::shade(*mutator, nullptr, target);
  result.fill(target);
}

NativeMemory::NativeMemory(std::size_t bytes) : cell_(make_cell()) {
  if (bytes > detail::kAddressMask) throw std::bad_alloc();
  {
    const gc::MutatorScope no_pause;
    cell_->native_bytes.store(bytes, std::memory_order_relaxed);
    if (gc::epoch.marking) gc::state.native_bytes += bytes;
    no_pause->uncounted_bytes += bytes;
  }
  gc::pay_for(bytes, gc::Kind::kFinalized);
}

std::size_t NativeMemory::bytes() const noexcept {
  return cell_ ? cell_->native_bytes.load(std::memory_order_relaxed) : 0;
}

}  // namespace weft
