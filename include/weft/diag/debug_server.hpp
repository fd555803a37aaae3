// Diagnostics over HTTP: /debug/pprof/, /metrics, and a live page at /debug/weft.
#pragma once

#include <iosfwd>
#include <memory>
#include <string>
#include <string_view>

namespace weft {

// Serves, on threads of its own, for as long as it exists. WEFT_DEBUG_ADDR starts one without any code.
class DebugServer {
 public:
  // `address` is "ip:port", "localhost:port", or ":port" or "port" for 127.0.0.1. Port 0 picks a free one. There is no
  // authentication, so name an address outside loopback only on a network that you trust.
  // Throws std::invalid_argument for any other text, and std::system_error if it cannot listen there.
  explicit DebugServer(std::string_view address = "127.0.0.1:6060");
  // Cuts short the requests that are under way.
  ~DebugServer();
  DebugServer(const DebugServer&) = delete;
  DebugServer& operator=(const DebugServer&) = delete;

  // Where it listens, as "127.0.0.1:6060".
  [[nodiscard]] std::string address() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// Writes the page as it stands now, as one HTML file that needs no server. It runs a leak cycle. Throws
// std::ios_base::failure if the stream fails.
void write_debug_page(std::ostream& out);

}  // namespace weft
