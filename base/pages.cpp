#include "base/pages.hpp"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>

#include "base/os.hpp"
#include "base/proc_file.hpp"
#include "base/tools/present.hpp"

namespace weft::base {
namespace {

constexpr int kGuardInstall = 102;  // MADV_GUARD_INSTALL, which older headers lack
constexpr int kNoSuchAdvice = -1;
constexpr int kAnonymous = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
// qemu-user keeps a record for every page that is mapped, so reserving terabytes would take it gigabytes. Valgrind has
// only this much for its program, and warns of any large mapping.
constexpr std::size_t kEmulatedAddressSpace = std::size_t{64} << 30U;

void* pointer(std::uintptr_t address) { return reinterpret_cast<void*>(address); }

Range mapped(void* address, std::size_t size) {
  return address == MAP_FAILED ? Range{} : Range{reinterpret_cast<std::uintptr_t>(address), size};
}

bool advise(Range range, int advice) {
  const KeepErrno keep;
  return madvise(pointer(range.base), range.size, advice) == 0;
}

// qemu-user claims success for advice that it does not follow, even for advice that no kernel has.
bool is_emulated() {
  constexpr int kUnasked = -1;
  static constinit std::atomic<int> answer{kUnasked};  // Relaxed: all who ask get the same answer.
  if (answer.load(std::memory_order_relaxed) == kUnasked) {
    const std::size_t page = os_page_size();
    const bool is_taken = advise({reinterpret_cast<std::uintptr_t>(&answer) / page * page, page}, kNoSuchAdvice);
    answer.store(static_cast<int>(is_taken), std::memory_order_relaxed);
  }
  return answer.load(std::memory_order_relaxed) != 0;
}

bool protect(Range range, int protection) {
  const KeepErrno keep;
  return mprotect(pointer(range.base), range.size, protection) == 0;
}

bool map_vacant(Range range) {
  const KeepErrno keep;
  const Range got =
      mapped(mmap(pointer(range.base), range.size, PROT_READ | PROT_WRITE, kAnonymous | MAP_FIXED_NOREPLACE, -1, 0),
             range.size);
  if (got.base != range.base) unreserve(got);  // Before Linux 4.17 the address is only a hint.
  return got.base == range.base;
}

}  // namespace

std::size_t os_page_size() noexcept { return static_cast<std::size_t>(getpagesize()); }

std::size_t address_space_limit() noexcept {
  rlimit limit{};
  getrlimit(RLIMIT_AS, &limit);
  return is_emulated() || tools::has_valgrind() ? std::min<std::size_t>(limit.rlim_cur, kEmulatedAddressSpace)
                                                : limit.rlim_cur;
}

std::size_t address_space_used() noexcept {
  const KeepErrno keep;
  ProcFile statm("/proc/self/statm");
  return parse_number(statm.next_line().value_or(""), 10) * os_page_size();
}

std::size_t machine_memory() noexcept {
  struct sysinfo info {};
  sysinfo(&info);
  return (info.totalram + info.totalswap) * info.mem_unit;
}

Range reserve(std::size_t size, bool readable, std::size_t alignment, std::size_t offset) noexcept {
  const KeepErrno keep;
  // Asking for an aligned address just below the kernel's own choice needs no slack, which `ulimit -v` would count.
  std::uintptr_t wanted = 0;
  for (int attempt = 0; attempt < 8; ++attempt) {
    const Range range = mapped(mmap(pointer(wanted), size, readable ? PROT_READ : PROT_NONE, kAnonymous, -1, 0), size);
    if (range.size == 0) break;
    if ((range.base + offset) % alignment == 0) {
      advise(range, MADV_DONTDUMP);
      return range;
    }
    unreserve(range);
    wanted = wanted == 0 ? (range.base + offset) / alignment * alignment - offset : wanted - alignment;
  }
  return {};
}

void unreserve(Range range) noexcept {
  const KeepErrno keep;
  if (range.size != 0) munmap(pointer(range.base), range.size);
}

std::uintptr_t vacant_addresses_end(std::size_t size) noexcept {
  // Valgrind fills its space from the bottom.
  if (tools::has_valgrind()) return size <= tools::kValgrindStart * 3 / 4 ? tools::kValgrindStart : 0;
  // Programs and their brk lie near zero or above a half of this, and mappings spread out from it.
  const Range chosen = reserve(os_page_size());
  unreserve(chosen);
  return size <= chosen.base / 8 ? chosen.base / 2 : 0;
}

bool commit(Range range) noexcept {
  if (!protect(range, PROT_READ | PROT_WRITE) && !map_vacant(range)) return false;
  advise(range, MADV_DODUMP);
  advise(range, MADV_NOHUGEPAGE);
  return true;
}

Range map_pages(std::size_t size) noexcept {
  const Range range = reserve(size);
  if (range.size == 0 || commit(range)) return range;
  unreserve(range);
  return {};
}

void allow_huge_pages(Range range) noexcept { advise(range, MADV_HUGEPAGE); }

void populate(Range range) noexcept {
  const std::size_t skew = range.base % os_page_size();  // The kernel's pages may be larger than the heap's.
  advise({range.base - skew, range.size + skew}, MADV_POPULATE_WRITE);
}

bool release(Range range) noexcept { return advise(range, MADV_DONTNEED); }

bool renew(Range range) noexcept {
  const KeepErrno keep;
  if (mmap(pointer(range.base), range.size, PROT_READ | PROT_WRITE, kAnonymous | MAP_FIXED, -1, 0) == MAP_FAILED)
    return false;
  advise(range, MADV_NOHUGEPAGE);
  return true;
}

bool install_guard(Range range) noexcept { return !is_emulated() && advise(range, kGuardInstall); }

bool protect_guard(Range range) noexcept { return protect(range, PROT_NONE); }

Range remap(Range old, std::size_t size) noexcept {
  const KeepErrno keep;
  return mapped(old.size == 0 ? mmap(nullptr, size, PROT_READ | PROT_WRITE, kAnonymous, -1, 0)
                              : mremap(pointer(old.base), old.size, size, MREMAP_MAYMOVE),
                size);
}

}  // namespace weft::base
