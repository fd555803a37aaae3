#include "rt/net/error.hpp"

#include <fmt/format.h>
#include <sys/resource.h>

#include "base/escape.hpp"
#include "base/metadata.hpp"
#include "rt/poll/descriptor.hpp"

namespace weft::rt {
namespace {

class Category : public std::error_category {
 public:
  [[nodiscard]] const char* name() const noexcept override { return "weft::net"; }
  [[nodiscard]] std::string message(int error) const override {
    switch (static_cast<net::Errc>(error)) {
      case net::Errc::kClosed: return "use of closed network connection";
      case net::Errc::kNoSuchHost: return "no such host or service";
      case net::Errc::kLookupFailed: return "name lookup failed";
    }
    return "unknown error";
  }
};
constinit base::Immortal<Category> category;

}  // namespace

std::error_code error_code_of(int error, const Context* context) {
  if (error == kClosedError) return net::Errc::kClosed;
  if (error == ECANCELED && context != nullptr && context->err()) return context->err();
  return {error, std::system_category()};
}

void fail(std::string doing, std::error_code code, std::size_t transferred) {
  if (rlimit limit{}; code == std::errc::too_many_files_open && getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    doing += fmt::format(": the process may have {} descriptors open (ulimit -n)", limit.rlim_cur);
  }
  throw net::Error(code, doing, transferred);
}

std::string quote(std::string_view text) {
  constexpr std::size_t kLongest = 300;
  return fmt::format("\"{}\"{}", base::escaped(text.substr(0, kLongest), base::Escape::kQuotes),
                     text.size() > kLongest ? "..." : "");
}

}  // namespace weft::rt

std::error_code weft::net::make_error_code(Errc error) noexcept { return {static_cast<int>(error), *rt::category}; }
