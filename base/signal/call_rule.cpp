#include "base/signal/call_rule.hpp"

#include <fcntl.h>
#include <linux/futex.h>
#include <linux/major.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include <ctime>

#include "base/peek.hpp"

namespace weft::base {
namespace {

using enum CallRule::Resume;

// Newer than some supported headers, and the same on every CPU.
constexpr long kOpenat2 = 437;
constexpr long kEpollPwait2 = 441;
constexpr long kFutexWaitv = 449;
constexpr int kFutexLockPi2 = 13;

std::optional<CallRule> futex_rule(const SystemCall& call) {
  switch (static_cast<int>(call.arguments[1]) & FUTEX_CMD_MASK) {
    case FUTEX_WAIT: return CallRule{call.arguments[3] != 0 ? kRestartBlock : kReissue};
    case FUTEX_WAIT_BITSET: return CallRule{kReissue};
    case FUTEX_LOCK_PI:
    case kFutexLockPi2:
    case FUTEX_WAIT_REQUEUE_PI: return CallRule{kKernelOnly};
    default: return std::nullopt;
  }
}

}  // namespace

std::optional<CallRule> rule_for(const SystemCall& call) {
  const auto integer = [&](std::size_t index) { return static_cast<int>(call.arguments[index]); };
  const auto milliseconds = [&](std::size_t index, std::optional<std::size_t> mask = {}) {
    return CallRule{integer(index) > 0 ? kMilliseconds : kReissue, index, mask};
  };
  const auto timespec = [&](std::size_t index, std::optional<std::size_t> mask = {}) {
    return CallRule{call.arguments[index] != 0 ? kTimespec : kReissue, index, mask};
  };

  switch (call.number) {
    case SYS_read:
    case SYS_readv:
    case SYS_preadv2:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg:
    case SYS_accept:
    case SYS_accept4: return CallRule{kReceive};

    case SYS_write:
    case SYS_writev:
    case SYS_pwritev2:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
    case SYS_sendfile:
    case SYS_connect: return CallRule{kSend};

    case SYS_futex: return futex_rule(call);
    case SYS_nanosleep:
    case SYS_restart_syscall: return CallRule{kRestartBlock};
    case SYS_clock_nanosleep: return CallRule{(integer(1) & TIMER_ABSTIME) != 0 ? kReissue : kRestartBlock};

    case SYS_ppoll: return CallRule{.mask_argument = 3};
    case SYS_pselect6: return CallRule{.mask_argument = 5};
    case SYS_rt_sigsuspend: return CallRule{.mask_argument = 0};
    case SYS_epoll_pwait: return milliseconds(3, 4);
    case kEpollPwait2: return timespec(3, 4);
    case SYS_rt_sigtimedwait: return timespec(2);
    case SYS_semtimedop: return timespec(3);
    case SYS_io_getevents: return timespec(4);

#ifdef SYS_poll  // Newer CPUs have only the successors of these.
    case SYS_poll: return CallRule{integer(2) > 0 ? kRestartBlock : kReissue};
    case SYS_epoll_wait: return milliseconds(3);
    case SYS_select:
    case SYS_pause:
    case SYS_open:
    case SYS_creat:
#endif
    case SYS_openat:
    case kOpenat2:
    case SYS_wait4:
    case SYS_waitid:
    case SYS_flock:
    case SYS_getrandom:
    case SYS_semop:
    case SYS_msgrcv:
    case SYS_msgsnd:
    case SYS_mq_timedreceive:
    case SYS_mq_timedsend:
    case kFutexWaitv: return CallRule{kReissue};

    case SYS_fcntl:
      return integer(1) == F_SETLKW || integer(1) == F_OFD_SETLKW ? std::optional(CallRule{}) : std::nullopt;

    case SYS_ioctl:
    case SYS_splice:
    case SYS_tee:
    case SYS_vmsplice: return CallRule{kKernelOnly};

    default: return std::nullopt;
  }
}

bool is_interruptible(const SystemCall& call, const CallRule& rule) {
  const auto descriptor = static_cast<int>(call.arguments[0]);
  struct stat file {};
  if (rule.uses_descriptor()) {
    if (fstat(descriptor, &file) != 0 || (fcntl(descriptor, F_GETFL) & O_NONBLOCK) != 0) return false;
  } else if (call.number == SYS_openat || call.number == kOpenat2) {
    if (fstatat(descriptor, pointer_at<const char>(call.arguments[1]), &file, 0) != 0) return false;
  } else {
    return rule.resume != kKernelOnly && call.number != SYS_getrandom;
  }
  return S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode) || (file.st_mode & S_IFMT) == 0 ||  // An eventfd has no type.
         (S_ISCHR(file.st_mode) && major(file.st_rdev) != MEM_MAJOR);
}

}  // namespace weft::base
