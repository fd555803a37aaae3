#include "capi/bell.hpp"

#include <sys/eventfd.h>
#include <unistd.h>

#include <system_error>

#include "base/os.hpp"

namespace weft::capi {

Bell::Bell() : descriptor_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (descriptor_ < 0) throw std::system_error(errno, std::generic_category(), "weft_chan_new_pollable: eventfd");
}

Bell::~Bell() { close(descriptor_); }

void Bell::ring() {
  if (!is_rung_.exchange(true)) eventfd_write(descriptor_, 1);
}

void Bell::silence() {
  const base::KeepErrno keep;
  eventfd_t rings = 0;
  eventfd_read(descriptor_, &rings);
  is_rung_.exchange(false);  // An exchange, to see the news of those whom the flag spared.
}

}  // namespace weft::capi
