#include "rt/net/socket.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <netinet/tcp.h>
#include <sys/stat.h>
#include <unistd.h>

#include <new>
#include <weft/gc/allocate.hpp>

#include "base/fork.hpp"
#include "rt/net/error.hpp"

namespace weft::rt {
namespace {

constexpr int kKeepAliveSeconds = 15;

std::optional<std::pair<dev_t, ino_t>> identify(const Address& file) {
  struct stat status {};
  if (lstat(file.host().c_str(), &status) != 0) return std::nullopt;
  return std::pair(status.st_dev, status.st_ino);
}

Socket::Kind kind_of_adopted(int number, mode_t mode) {
  if (!S_ISSOCK(mode)) return S_ISFIFO(mode) ? Socket::Kind::kPipe : Socket::Kind::kOther;
  return get_option(number, SO_TYPE) == SOCK_STREAM ? Socket::Kind::kStream : Socket::Kind::kMessages;
}

}  // namespace

OwnedNumber::~OwnedNumber() {
  if (number_ >= 0) ::close(number_);
}

void set_option(int socket, int level, int option, int value) {
  setsockopt(socket, level, option, &value, sizeof value);
}

int get_option(int socket, int option) {
  int value = 0;
  socklen_t size = sizeof value;
  return getsockopt(socket, SOL_SOCKET, option, &value, &size) == 0 ? value : -1;
}

int make_socket(int family, int type) {
  const int number = socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  if (number >= 0 && Socket::kind_of_own(family, type) == Socket::Kind::kOwnTcp) {
    // Accepted connections inherit these from their listener.
    set_option(number, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(number, IPPROTO_TCP, TCP_INQ, 1);  // recvmsg then says how much it has left unread.
    set_option(number, IPPROTO_TCP, TCP_KEEPIDLE, kKeepAliveSeconds);
    set_option(number, IPPROTO_TCP, TCP_KEEPINTVL, kKeepAliveSeconds);
    set_option(number, SOL_SOCKET, SO_KEEPALIVE, 1);
  }
  return number;
}

Socket::Kind Socket::kind_of_own(int family, int type) {
  if (type != SOCK_STREAM) return Kind::kMessages;
  return family == AF_UNIX ? Kind::kStream : Kind::kOwnTcp;
}

Ptr<Socket> Socket::create(Kind kind, const Address& name) {
  static constexpr detail::Finalizer kCloser{
      [](void* object, void* /*trailer*/) { static_cast<Socket*>(object)->close(); }, true};
  constexpr std::size_t kBytes = detail::padded(sizeof(Socket), sizeof(void*), alignof(Socket));
  Ptr<Socket> socket;
  void* memory = detail::allocate(detail::PtrAccess::slot(socket), detail::Kind::kFinalized, kBytes);
  new (memory) Socket(kind, name);
  detail::trailer(memory, kBytes) = &kCloser;
  return socket;
}

int Socket::open(OwnedNumber& number) {
  number_ = number.get();
  const int error = descriptor.open(number_, {.trusts_drains = kind == Kind::kOwnTcp});
  if (error == 0) number.release();
  return error;
}

Ptr<Socket> Socket::adopt(int number, const Address& name) {
  const auto check = [number](int error) {
    if (error == 0) return;
    rt::fail(fmt::format("adopt descriptor {}{}", number, error == EEXIST ? ": weft has it already" : ""),
             error_code_of(error));
  };
  struct stat status {};
  check(fstat(number, &status) == 0 ? 0 : errno);
  Ptr<Socket> socket = Socket::create(kind_of_adopted(number, status.st_mode), name);
  socket->number_ = number;
  socket->is_ipv6 = get_option(number, SO_DOMAIN) == AF_INET6;
  // epoll accepts the regular files of some file systems, whose reads block all the same. O_NONBLOCK is neither set nor
  // relied on, since all who share the open file have it in common. A socket's calls have a flag of their own for that.
  check(socket->descriptor.open(
      number, {.is_fresh = false, .may_poll = !S_ISREG(status.st_mode), .may_block = !socket->is_socket()}));
  if (number > STDERR_FILENO) fcntl(number, F_SETFD, FD_CLOEXEC);
  return socket;
}

void Socket::own_file() {
  const auto file = identify(name);
  if (!file) return;
  file_ = *file;
  owns_file_ = true;
}

int Socket::close() {
  // The path may be another server's by now. While the socket is open, no other file can have its inode.
  if (!base::is_forked_child && owns_file_.exchange(false) && identify(name) == file_) unlink(name.host().c_str());
  return descriptor.close();
}

void Socket::fail(std::string_view verb, long result, const Context* context, std::size_t transferred) const {
  const std::string address = name.to_string();
  rt::fail(
      address.empty() ? fmt::format("{} descriptor {}", verb, number_) : fmt::format("{} {}", verb, quote(address)),
      error_code_of(static_cast<int>(-result), context), transferred);
}

}  // namespace weft::rt
