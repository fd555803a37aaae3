#pragma once

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <thread>

#include "base/signal/interrupt.hpp"
#include "tests/support/wait_until.hpp"

namespace weft::test {

using Sender = void (*)(pid_t);

inline std::atomic<long> interrupts_handled = 0;

inline void ignore_interrupt(base::Interruption& /*interruption*/) { ++interrupts_handled; }

inline void finish_interrupted_call(base::Interruption& interruption) {
  ++interrupts_handled;
  if (interruption.in_call()) interruption.finish_call();
}

// Interrupts the thread that creates it, for as long as it lives.
class Storm {
 public:
  explicit Storm(Sender send, std::chrono::microseconds interval = std::chrono::microseconds(200))
      : sender_([=, target = gettid()](const std::stop_token& stop) {
          while (!stop.stop_requested()) {
            std::this_thread::sleep_for(interval);
            send(target);
          }
        }) {}

 private:
  base::SignalStack stack_;
  std::jthread sender_;
};

// A handler of the host's, which counts its calls.
class HostHandler {
 public:
  inline static std::atomic<int> calls = 0;

  HostHandler(int signal, int flags) : signal_(signal) {
    struct sigaction action {};
    action.sa_handler = [](int) { ++calls; };
    action.sa_flags = flags;
    calls = 0;
    sigaction(signal, &action, &previous_);
  }
  ~HostHandler() { sigaction(signal_, &previous_, nullptr); }
  HostHandler(const HostHandler&) = delete;
  HostHandler& operator=(const HostHandler&) = delete;

 private:
  int signal_;
  struct sigaction previous_ {};
};

}  // namespace weft::test
