#include "base/signal/transfer.hpp"

#include <fcntl.h>
#include <linux/major.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <span>

#include "base/peek.hpp"

namespace weft::base {
namespace {

constexpr std::size_t kLargestTransfer = 0x7fff0000;  // The kernel's limit on one call, with the largest pages.

bool is_blocking(int descriptor) { return (fcntl(descriptor, F_GETFL) & O_NONBLOCK) == 0; }

bool is_stream_socket(int descriptor) {
  int type = 0;
  socklen_t size = sizeof type;
  return getsockopt(descriptor, SOL_SOCKET, SO_TYPE, &type, &size) == 0 && type == SOCK_STREAM;
}

// Whether only a signal, a timeout or an error makes `piece` return less than it asks for.
bool moves_everything(const SystemCall& piece) {
  if (piece.number == SYS_getrandom) return true;
  const auto descriptor = static_cast<int>(piece.arguments[0]);
  const auto flags = static_cast<int>(piece.arguments[3]);
  if (piece.number == SYS_recvfrom && (flags & ~(MSG_NOSIGNAL | MSG_CMSG_CLOEXEC)) != MSG_WAITALL) return false;
  if (piece.number == SYS_sendto && (flags & ~(MSG_NOSIGNAL | MSG_MORE | MSG_DONTROUTE)) != 0) return false;

  struct stat file {};
  if (fstat(descriptor, &file) != 0 || !is_blocking(descriptor)) return false;
  if (piece.number == SYS_read) {  // /dev/zero, /dev/full, /dev/random and /dev/urandom
    return S_ISCHR(file.st_mode) && major(file.st_rdev) == MEM_MAJOR && minor(file.st_rdev) >= 5 &&
           minor(file.st_rdev) <= 9;
  }
  return S_ISFIFO(file.st_mode) || is_stream_socket(descriptor) || isatty(descriptor) != 0;
}

// What is left of the first buffer that is not yet full.
iovec remainder(std::span<const iovec> buffers, std::size_t done) {
  const std::size_t allowed = kLargestTransfer - std::min(done, kLargestTransfer);
  for (const iovec& buffer : buffers) {
    if (done < buffer.iov_len) {
      return {static_cast<char*>(buffer.iov_base) + done, std::min(buffer.iov_len - done, allowed)};
    }
    done -= buffer.iov_len;
  }
  return {};
}

std::optional<SystemCall> describe_piece(const SystemCall& call, std::size_t done) {
  const auto& arguments = call.arguments;
  const auto piece = [&](long number, std::span<const iovec> buffers, std::uintptr_t flags = 0) {
    const iovec rest = remainder(buffers, done);
    return make_system_call(number, arguments[0], rest.iov_base, rest.iov_len, flags);
  };
  const iovec single{pointer_at<void>(arguments[1]), arguments[2]};

  switch (call.number) {
    case SYS_read:
    case SYS_write: return piece(call.number, {&single, 1});
    case SYS_sendto:
    case SYS_recvfrom: return piece(call.number, {&single, 1}, arguments[3]);
    case SYS_readv:
    case SYS_writev:
      return piece(call.number == SYS_readv ? SYS_read : SYS_write, {pointer_at<iovec>(arguments[1]), arguments[2]});
    case SYS_sendmsg:
    case SYS_recvmsg: {
      // Control data is sent with the first byte. The size of a buffer to receive it has been overwritten.
      const auto message = peek<msghdr>(arguments[1]);
      if (call.number == SYS_recvmsg && (message.msg_control != nullptr || message.msg_flags != 0)) return std::nullopt;
      return piece(call.number == SYS_recvmsg ? SYS_recvfrom : SYS_sendto, {message.msg_iov, message.msg_iovlen},
                   arguments[2]);
    }
    case SYS_getrandom: {
      const iovec buffer{pointer_at<void>(arguments[0]), arguments[1]};
      const iovec rest = remainder({&buffer, 1}, done);
      return make_system_call(SYS_getrandom, rest.iov_base, rest.iov_len, arguments[2]);
    }
    default: return std::nullopt;
  }
}

}  // namespace

std::optional<SystemCall> next_piece(const SystemCall& call, std::size_t done) {
  const std::optional<SystemCall> piece = describe_piece(call, done);
  return piece && piece_size(*piece) > 0 && moves_everything(*piece) ? piece : std::nullopt;
}

std::size_t piece_size(const SystemCall& piece) { return piece.arguments[piece.number == SYS_getrandom ? 1 : 2]; }

}  // namespace weft::base
