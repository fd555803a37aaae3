// Ways for a process to make the kernel refuse it something. None reaches beyond the process.
#pragma once

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/membarrier.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <array>
#include <cstdio>
#include <functional>
#include <optional>
#include <string_view>

#include "base/fence.hpp"
#include "base/pages.hpp"
#include "base/proc_file.hpp"
#include "tests/support/scenario.hpp"

namespace weft::test {

// Ends a fault. Empty if nothing can.
using Relief = std::function<void()>;

inline void need(bool is_possible, const char* what) {
  if (is_possible) return;
  std::perror(what);
  _exit(77);
}

template <class Resource>
Relief limit(Resource resource, rlim_t most) {
  rlimit before{};
  getrlimit(resource, &before);
  const rlimit lowered{most, before.rlim_max};
  need(setrlimit(resource, &lowered) == 0, "setrlimit");
  return [=] { setrlimit(resource, &before); };
}

// From now on, on every thread, the system call fails with `error` if its argument `index` is `value`, or always if
// there is no value. With no error, it returns 0.
inline void refuse(unsigned call, unsigned error, unsigned index = 0, std::optional<unsigned> value = {}) {
  const auto argument = static_cast<unsigned>(offsetof(seccomp_data, args) + index * sizeof(std::uint64_t));
  std::array<sock_filter, 6> steps{
      {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 3),
       BPF_STMT(BPF_LD | BPF_W | BPF_ABS, argument),
       BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value.value_or(0), 0, value.has_value()),
       BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
  const sock_fprog filter{steps.size(), steps.data()};
  need(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &filter) == 0,
       "seccomp");
}

inline Relief limit_addresses(std::size_t spare_kib) {
  return limit(RLIMIT_AS, base::address_space_used() + spare_kib * base::kKiB);
}

inline Relief limit_data(std::size_t spare_kib) {
  base::ProcFile status("/proc/self/status");
  for (;;) {
    std::string_view line = status.next_line().value();
    if (base::take_field(line) == "VmData:")
      return limit(RLIMIT_DATA, (base::parse_number(base::take_field(line), 10) + spare_kib) * base::kKiB);
  }
}

// Neighbours with different rights cannot merge.
inline Relief use_up_mappings(std::size_t spare) {
  constexpr std::size_t kMost = 1 << 21;
  const std::size_t page = base::os_page_size();
  auto* const pages = static_cast<char*>(mmap(nullptr, kMost * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  need(pages != MAP_FAILED, "mmap");
  std::size_t used = 0;
  while (used < kMost && mprotect(pages + used * page, page, PROT_READ) == 0) used += 2;
  need(used < kMost, "too many mappings to use up");
  munmap(pages + (used - spare - 1) * page, (kMost - used + spare + 1) * page);
  return [=] { munmap(pages, (used - spare - 1) * page); };
}

inline Relief limit_descriptors(std::size_t spare) {
  rlim_t most = 0;
  for (; fcntl(static_cast<int>(most), F_GETFD) >= 0 || spare-- != 0; ++most) {
  }
  return limit(RLIMIT_NOFILE, most);
}

inline Relief forbid_threads(std::size_t /*spare*/) {
  constexpr uid_t kNobody = 65534;  // The limit does not bind root.
  need(getuid() != 0 || (setuid(kNobody) == 0 && prctl(PR_SET_DUMPABLE, 1) == 0), "setuid");
  return limit(RLIMIT_NPROC, 0);
}

// As Linux 5.10 is.
inline Relief age_kernel(std::size_t /*spare*/) {
  constexpr unsigned kGuardInstall = 102;
  constexpr unsigned kPagemapScan = 0xc0606610;
  refuse(SYS_madvise, EINVAL, 2, kGuardInstall);
  refuse(SYS_madvise, EINVAL, 2, MADV_POPULATE_WRITE);
  refuse(SYS_ioctl, ENOTTY, 1, kPagemapScan);
  return {};
}

inline Relief forbid_files(std::size_t /*spare*/) {
  refuse(SYS_openat, EACCES);
  return {};
}

// Registering for the barrier still works.
inline Relief forbid_barrier(std::size_t /*spare*/) {
  need(base::are_fences_lopsided, "membarrier");
  refuse(SYS_membarrier, EPERM, 0, MEMBARRIER_CMD_PRIVATE_EXPEDITED);
  return {};
}

// As where a sandbox has put /dev/null over files in /proc. A filter can tell those reads only by their size.
inline Relief blank_proc(std::size_t /*spare*/) {
  refuse(SYS_read, 0, 2, 2048);
  expect(!base::ProcFile("/proc/self/maps").next_line());
  return {};
}

// `spare` is how much of the resource is left.
inline Relief begin_fault(std::string_view name, std::size_t spare) {
  for (const auto& [known, begin] : {std::pair{"addresses", &limit_addresses},
                                     {"data", &limit_data},
                                     {"mappings", &use_up_mappings},
                                     {"descriptors", &limit_descriptors},
                                     {"threads", &forbid_threads},
                                     {"old-kernel", &age_kernel},
                                     {"files", &forbid_files},
                                     {"barrier", &forbid_barrier},
                                     {"blank-proc", &blank_proc}}) {
    if (name == known) return begin(spare);
  }
  _exit(64);
}

}  // namespace weft::test
