#include "base/fence.hpp"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <utility>

#include "base/fatal.hpp"
#include "base/os.hpp"

namespace weft::base {
namespace {

long membarrier(int command) { return syscall(SYS_membarrier, command, 0, 0); }

}  // namespace

void init_fences() noexcept {
  const KeepErrno keep;
  const long commands = membarrier(MEMBARRIER_CMD_QUERY);
  are_fences_lopsided = commands > 0 && (commands & MEMBARRIER_CMD_PRIVATE_EXPEDITED) != 0;
}

void heavy_fence() noexcept {
  if (!are_fences_lopsided) return light_fence();
  const KeepErrno keep;
  // Registering waits for every CPU to switch tasks, so it is left until it is needed.
  for (bool has_registered = false; membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED) != 0;) {
    if (errno == ENOMEM) continue;
    if (std::exchange(has_registered, true) || membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) != 0)
      fatal("the membarrier system call was refused: {}; a seccomp filter must allow it", strerrordesc_np(errno));
  }
}

}  // namespace weft::base
