#pragma once

#include <csignal>
#include <cstdint>
#include <cstring>

namespace weft::base {

// A set of signals as the kernel holds it. libc's sigset_t is larger, and only its first word is in a signal frame.
using SignalSet = std::uint64_t;

constexpr SignalSet signal_bit(int signal) { return SignalSet{1} << (signal - 1); }

inline SignalSet to_signal_set(const sigset_t& set) {
  SignalSet bits = 0;
  std::memcpy(&bits, &set, sizeof bits);
  return bits;
}

inline bool has_handler(const struct sigaction& action) {
  return action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
}

}  // namespace weft::base
