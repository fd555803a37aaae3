#pragma once

namespace weft::detail {

// What a leaked goroutine's blocking call throws when it is reclaimed. A handler that names it must rethrow it, and no
// other handler or noexcept function may enclose that one in the same frame: the check that comes first trusts this.
struct Unwinding {
  char distinct = 0;  // An empty base could share its address with the whole exception.
};

}  // namespace weft::detail
