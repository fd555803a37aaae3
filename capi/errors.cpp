#include "capi/errors.hpp"

#include <atomic>
#include <stdexcept>
#include <string>
#include <weft/rt/local.hpp>

namespace weft::capi {
namespace {

struct Failure {
  weft_status status = WEFT_OK;
  std::string message;
};

constinit Local<Failure> last_failure;
// There has been a failure that there was no memory to record. Whoever asks, and has no record, may be the one.
constinit std::atomic<bool> has_lost_one{false};

}  // namespace

weft_status record_failure(weft_status status, const char* message) noexcept {
  try {
    Failure& failure = *last_failure;
    failure.status = status;
    failure.message.clear();
    failure.message = message;
  } catch (const std::exception&) {
    has_lost_one = true;
  }
  return status;
}

weft_status record_exception() noexcept {
  try {
    throw;
  } catch (const std::bad_alloc&) {
    return record_failure(WEFT_NO_MEMORY, "out of memory");
  } catch (const std::invalid_argument& error) {
    return record_failure(WEFT_INVALID, error.what());
  } catch (const std::logic_error& error) {
    return record_failure(WEFT_MISUSE, error.what());
  } catch (const std::exception& error) {
    return record_failure(WEFT_FAILED, error.what());
  } catch (...) {
    return record_failure(WEFT_FAILED, "a callback threw something that is not a std::exception");
  }
}

void refuse_null(const char* what) { throw std::invalid_argument(std::string(what) + " is NULL"); }

}  // namespace weft::capi

using namespace weft::capi;

weft_status weft_error() {
  if (const Failure* failure = last_failure.find()) return failure->status;
  return has_lost_one ? WEFT_NO_MEMORY : WEFT_OK;
}

const char* weft_error_message() {
  if (const Failure* failure = last_failure.find()) return failure->message.c_str();
  return has_lost_one ? "out of memory" : "";
}
