#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstdint>
#include <string_view>
#include <utility>
#include <weft/gc/ptr.hpp>

#include "rt/net/address.hpp"
#include "rt/poll/descriptor.hpp"

namespace weft::rt {

// A descriptor's number that nobody else owns yet.
class OwnedNumber {
 public:
  explicit OwnedNumber(int number) : number_(number) {}
  ~OwnedNumber();
  OwnedNumber(const OwnedNumber&) = delete;
  OwnedNumber& operator=(const OwnedNumber&) = delete;

  [[nodiscard]] int get() const { return number_; }
  void release() { number_ = -1; }

 private:
  int number_;
};

// Returns a non-blocking socket with weft's options for its kind, or -1 with errno set.
int make_socket(int family, int type);
void set_option(int socket, int level, int option, int value);
// Returns -1 if it has no such option, or is no socket.
int get_option(int socket, int option);

// What a net::Handle points to: a socket, or any descriptor that was adopted. A managed object.
class Socket {
 public:
  enum class Kind : std::uint8_t {
    kOwnTcp,  // made here, and so with nothing layered on it
    kStream,
    kMessages,
    kPipe,
    kOther,
  };
  static Kind kind_of_own(int family, int type);

  // The collector closes it, but not while a pending destructor can reach it and may have a last word to write.
  static Ptr<Socket> create(Kind kind, const Address& name);

  // Takes over a number from make_socket() or accept(), and returns 0; or returns an error number.
  int open(OwnedNumber& number);
  // Throws, and leaves the descriptor as it was, if it cannot be had.
  static Ptr<Socket> adopt(int number, const Address& name);
  // Returns 0 or an error number.
  int close();

  // Has close() remove the file that binding to `name` has just made.
  void own_file();

  [[nodiscard]] bool is_socket() const { return kind < Kind::kPipe; }
  // For an Operation's result.
  [[noreturn]] void fail(std::string_view verb, long result, const Context* context = nullptr,
                         std::size_t transferred = 0) const;

  const Kind kind;
  const Address name;  // the peer's for a connection, and otherwise its own
  bool is_ipv6 = false;
  bool filled_last_buffer = false;  // for whoever has the turn to read
  Descriptor descriptor;

 private:
  Socket(Kind kind, const Address& name) : kind(kind), name(name) {}

  int number_ = -1;  // for messages only
  std::pair<dev_t, ino_t> file_;
  std::atomic<bool> owns_file_{false};
};

}  // namespace weft::rt
