// The only file that includes Beast, which is slow to compile.
#include "diag/server/http.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/status.hpp>
#include <boost/beast/http/string_body.hpp>
#include <cerrno>
#include <charconv>

#include "base/text.hpp"

namespace weft::diag {
namespace {

namespace http = boost::beast::http;
using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kLinger{250};

// False if the deadline comes first. A hang-up counts as any event.
bool await(int socket, short events, Clock::time_point deadline) {
  for (pollfd watched{socket, events, 0};;) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    if (left.count() <= 0) return false;
    if (poll(&watched, 1, static_cast<int>(left.count())) > 0) return true;
  }
}

bool should_retry() { return errno == EAGAIN || errno == EINTR; }

// Appends to `bytes`. False if no more will come in time.
bool receive(int socket, std::string& bytes, Clock::time_point deadline) {
  std::array<char, 4096> piece{};
  while (await(socket, POLLIN, deadline)) {
    const ssize_t size = recv(socket, piece.data(), piece.size(), 0);
    if (size < 0 && should_retry()) continue;
    if (size > 0) bytes.append(piece.data(), static_cast<std::size_t>(size));
    return size > 0;
  }
  return false;
}

void send_all(int socket, std::string_view bytes, Clock::time_point deadline) {
  while (!bytes.empty()) {
    const ssize_t sent = send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent < 0 && !(should_retry() && await(socket, POLLOUT, deadline))) return;
    if (sent > 0) bytes.remove_prefix(static_cast<std::size_t>(sent));
  }
}

std::string decode(std::string_view text) {
  std::string plain;
  for (std::size_t mark = 0; (mark = text.find('%')) != std::string_view::npos; text.remove_prefix(mark + 3)) {
    const std::string_view piece = text.substr(mark + 1, 2);
    unsigned char code = 0;
    if (piece.size() < 2 || std::from_chars(piece.data(), piece.data() + 2, code, 16).ptr != piece.data() + 2) {
      throw Refusal{400, "the URL has a % that two hexadecimal digits do not follow"};
    }
    plain.append(text.substr(0, mark)).append(1, static_cast<char>(code));
  }
  return plain.append(text);
}

std::string_view view(boost::beast::string_view text) { return {text.data(), text.size()}; }

Request read_request(int socket) {
  const Clock::time_point deadline = Clock::now() + kReadLimit;
  http::request_parser<http::string_body> parser;
  parser.header_limit(kMostHeaderBytes);
  parser.body_limit(kMostBodyBytes);
  // Beast's limits leave out some of what it has not parsed yet, and a chunked body's framing.
  std::size_t parsed = 0;
  for (std::string bytes; !parser.is_done();) {
    boost::beast::error_code error = http::error::need_more;
    if (parsed < bytes.size()) parsed += parser.put(boost::asio::buffer(bytes) + parsed, error);
    const bool is_hungry = error == http::error::need_more;
    if (error == http::error::header_limit ||
        (!parser.is_header_done() && is_hungry && bytes.size() > kMostHeaderBytes)) {
      throw Refusal{431, fmt::format("a request's header may have {} bytes at most", kMostHeaderBytes)};
    }
    if (error == http::error::body_limit || bytes.size() > kMostHeaderBytes + 2 * kMostBodyBytes) {
      throw Refusal{413, fmt::format("a request's body may have {} bytes at most", kMostBodyBytes)};
    }
    if (error && !is_hungry) throw Refusal{400, "this is not an HTTP/1 request: " + error.message()};
    if (is_hungry && !receive(socket, bytes, deadline)) {
      throw Refusal{408, fmt::format("a request must arrive whole within {} seconds", kReadLimit.count())};
    }
  }
  http::request<http::string_body> message = parser.release();
  if (message.count(http::field::host) > 1) throw Refusal{400, "the request has more than one Host header"};
  std::string_view target = view(message.target());
  const std::string path = decode(base::cut(target, '?'));
  return {std::string(view(message.method_string())),
          std::string(view(message[http::field::host])),
          path,
          std::string(target),
          std::move(message.body()),
          socket};
}

// `go tool pprof` shows the text of an error only if it has this header.
Response response_to(const Refusal& refusal) {
  return {.status = refusal.status, .body = refusal.reason + '\n', .headers = {{"X-Go-Pprof", "1"}}};
}

std::string header_of(const Response& response) {
  std::string text = fmt::format(
      "HTTP/1.1 {} {}\r\nContent-Type: {}\r\nContent-Length: {}\r\nConnection: close\r\nCache-Control: no-store\r\n"
      "X-Content-Type-Options: nosniff\r\n",
      response.status, view(http::obsolete_reason(http::int_to_status(response.status))), response.type,
      response.body.size());
  for (const auto& [name, value] : response.headers) text += fmt::format("{}: {}\r\n", name, value);
  return text + "\r\n";
}

}  // namespace

std::string Request::parameter(std::string_view name) const {
  for (std::string_view rest = query; !rest.empty();) {
    std::string_view value = base::cut(rest, '&');
    if (base::cut(value, '=') == name) return decode(value);
  }
  return {};
}

void Request::sleep(std::chrono::nanoseconds duration) const {
  if (await(socket, POLLRDHUP, Clock::now() + duration)) throw Refusal{503, "the connection was closed"};
}

void serve_request(int socket, FunctionRef<Response(const Request&)> handle) {
  Request request;
  Response response;
  try {
    request = read_request(socket);
    response = handle(request);
  } catch (const Refusal& refusal) {
    response = response_to(refusal);
  } catch (const std::exception& error) {
    response = response_to({500, error.what()});
  }
  const Clock::time_point deadline = Clock::now() + kWriteLimit;
  send_all(socket, header_of(response), deadline);
  if (request.method != "HEAD") send_all(socket, response.body, deadline);
  // Closing with input unread would reset the connection, and the client might never see the answer.
  shutdown(socket, SHUT_WR);
  const Clock::time_point until = Clock::now() + kLinger;
  for (std::string unread; receive(socket, unread, until);) unread.clear();
}

void turn_away(int socket, const Refusal& refusal) {
  const Response response = response_to(refusal);
  send_all(socket, header_of(response) + response.body, Clock::now());
  shutdown(socket, SHUT_WR);
}

}  // namespace weft::diag
