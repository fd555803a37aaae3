// One HTTP request and its answer, on a socket that closes afterwards. Every wait has a deadline.
#pragma once

#include <chrono>
#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <weft/base/function_ref.hpp>

namespace weft::diag {

inline constexpr std::size_t kMostHeaderBytes = 16 << 10;
inline constexpr std::size_t kMostBodyBytes = 256 << 10;
inline constexpr std::chrono::seconds kReadLimit{5};
inline constexpr std::chrono::seconds kWriteLimit{30};

struct Response {
  unsigned status = 200;
  std::string body{};
  std::string_view type = "text/plain; charset=utf-8";
  std::map<std::string_view, std::string> headers{};
};

// Thrown by a handler, to answer with an error.
struct Refusal {
  unsigned status;
  std::string reason;
};

struct Request {
  std::string method;
  std::string host;
  std::string path;   // decoded
  std::string query;  // as it came
  std::string body;
  int socket = -1;

  // The first value of a query parameter, decoded. Empty if there is none.
  [[nodiscard]] std::string parameter(std::string_view name) const;
  // Throws a Refusal as soon as the client hangs up or the socket is shut down.
  void sleep(std::chrono::nanoseconds duration) const;
};

// The socket must be non-blocking. Whatever `handle` throws becomes an error response.
void serve_request(int socket, FunctionRef<Response(const Request&)> handle);

// Answers without reading or waiting.
void turn_away(int socket, const Refusal& refusal);

}  // namespace weft::diag
