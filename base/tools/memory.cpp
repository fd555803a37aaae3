#include "base/tools/memory.hpp"

#include <sys/auxv.h>

#include <atomic>
#include <bit>
#include <string_view>

#include "base/os.hpp"
#include "base/tools/race.hpp"

namespace weft::base::tools {

[[gnu::weak]] void poison(std::uintptr_t begin, std::size_t size) asm("__asan_poison_memory_region");
[[gnu::weak]] void unpoison(std::uintptr_t begin, std::size_t size) asm("__asan_unpoison_memory_region");
[[gnu::weak]] int is_poisoned(std::uintptr_t address) asm("__asan_address_is_poisoned");
[[gnu::weak]] std::uintptr_t first_poisoned(std::uintptr_t begin, std::size_t size) asm("__asan_region_is_poisoned");
[[gnu::weak]] void report_access(const void* pc, const void* frame, const void* sp, std::uintptr_t address,
                                 int is_write, std::size_t size) asm("__asan_report_error");
[[gnu::weak]] void get_shadow(std::size_t* scale, std::uintptr_t* offset) asm("__asan_get_shadow_mapping");
[[gnu::weak]] void add_roots(std::uintptr_t begin, std::size_t size) asm("__lsan_register_root_region");
[[gnu::weak]] void stop_tracking() asm("__lsan_disable");
[[gnu::weak]] void resume_tracking() asm("__lsan_enable");
[[gnu::weak]] void set_heap(std::uintptr_t begin, std::size_t size) asm("__tsan_java_init");
[[gnu::weak]] void read_range(std::uintptr_t begin, std::size_t size, const void* pc) asm("__tsan_read_range_pc");
[[gnu::weak]] void write_range(std::uintptr_t begin, std::size_t size, const void* pc) asm("__tsan_write_range_pc");
[[gnu::weak]] const char* locate(std::uintptr_t address, char* name, std::size_t name_size, void* begin,
                                 std::size_t* size) asm("__tsan_locate_address");

namespace {

constinit std::atomic<int> open_scopes{0};  // of ReadsAnything, on all threads

void check_addresses(Range range, const void* pc, bool is_write) {
  const std::uintptr_t bad = has_asan() ? first_poisoned(range.base, range.size) : 0;
  const void* const frame = __builtin_frame_address(0);
  if (bad != 0) report_access(pc, frame, frame, bad, static_cast<int>(is_write), range.size);
}

}  // namespace

void ReadsAnything::begin() noexcept {
  if (!has_valgrind()) return;
  ++open_scopes;
  ask_valgrind(Request::kChangeErrorDisablement, 1);
}

void ReadsAnything::end() noexcept {
  if (!has_valgrind()) return;
  ask_valgrind(Request::kChangeErrorDisablement, ~std::uintptr_t{0});
  --open_scopes;
}

void ReadsAnything::await_all() noexcept {
  for (int naps = 0; naps < 500 && open_scopes != 0; ++naps) sleep_for(kMillisecond);
}

void declare_heap(Range heap) {
  declare_roots(heap);
  if (has_tsan()) set_heap(heap.base, heap.size);
}

void declare_roots(Range range) {
  if (has_lsan()) add_roots(range.base, range.size);
}

void allocate_for_good(detail::FunctionRef<void()> body) {
  if (has_lsan()) stop_tracking();
  body();
  if (has_lsan()) resume_tracking();
}

void forbid(Range range) {
  if (has_asan()) poison(range.base, range.size);
  ask_valgrind(Request::kMakeNoAccess, range.base, range.size);
}

void allow(Range range) {
  if (has_asan()) unpoison(range.base, range.size);
  ask_valgrind(Request::kMakeDefined, range.base, range.size);
}

void renew_stack(Range stack, Range busiest) {
  if (has_asan()) unpoison(busiest.base, busiest.size);
  if (has_tsan()) race::forget(stack);
  ask_valgrind(Request::kMakeUndefined, busiest.base, busiest.size);
}

void check_read(Range range, const void* pc) {
  if (has_tsan()) read_range(range.base, range.size, pc);
  check_addresses(range, pc, false);
}

void check_write(Range range, const void* pc) {
  if (has_tsan()) write_range(range.base, range.size, pc);
  check_addresses(range, pc, true);
}

void visit_unpoisoned(Range range, detail::FunctionRef<void(Range)> visit) {
  constexpr std::size_t kGranule = 8;  // Only its end can be unused while its start is not.
  std::uintptr_t start = range.base;
  for (std::uintptr_t next = round_up(start, kGranule); next < range.end(); next += kGranule) {
    if (is_poisoned(next) == 0) continue;
    if (start < next) visit({start, next - start});
    start = next + kGranule;
  }
  if (start < range.end()) visit({start, range.end() - start});
}

bool is_forbidden(std::uintptr_t address) {
  if (has_asan()) return is_poisoned(address) != 0;
  constexpr std::uintptr_t kNotAddressable = 3;
  std::uint8_t validity = 0;
  return ask_valgrind(Request::kGetValidity, address, reinterpret_cast<std::uintptr_t>(&validity), 1) ==
         kNotAddressable;
}

bool is_shadow(Range mapping) {
  if (has_valgrind()) return mapping.base >= kValgrindStart && is_forbidden(mapping.end() - sizeof(void*));
  if (locate != nullptr) {  // Clang hides it from a shared weft, which then reads the pages of shadow that are in use.
    // Of any other mapping it asks its symbolizer, which is slow, and takes locks that a stopped thread may hold.
    constexpr std::size_t kSeldomTheProgramsOwn = std::size_t{16} << 30U;
    return mapping.size >= kSeldomTheProgramsOwn &&
           std::string_view(locate(mapping.base, nullptr, 0, nullptr, nullptr)).ends_with("shadow");
  }
  if (!has_asan()) return false;
  std::size_t scale = 0;
  std::uintptr_t offset = 0;
  get_shadow(&scale, &offset);
  const std::uintptr_t address_space = std::bit_ceil(getauxval(AT_RANDOM));  // That is on the main thread's stack.
  return mapping.base >= offset && mapping.end() <= offset + (address_space >> scale);
}

}  // namespace weft::base::tools
