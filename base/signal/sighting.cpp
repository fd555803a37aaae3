#include "base/signal/sighting.hpp"

#include <boost/container_hash/hash.hpp>

#include "base/signal/machine.hpp"

namespace weft::base {
namespace {

std::uint64_t digest(const SystemCall& call, std::uintptr_t sp, std::uintptr_t pc) {
  std::size_t sum = boost::hash_range(call.arguments.begin(), call.arguments.end());
  boost::hash_combine(sum, call.number);
  boost::hash_combine(sum, sp);
  boost::hash_combine(sum, pc);
  return sum | 1;  // Zero is no sighting.
}

}  // namespace

Sighting::Sighting(const SleepingCall& sleeping)
    : overwritten_word_(machine::overwritten_word(sleeping.call)),
      digest_(digest(sleeping.call, sleeping.sp, sleeping.pc)) {}

std::optional<SystemCall> Sighting::call_behind(const ucontext_t& context) const {
  const SystemCall call = machine::call_behind(context, overwritten_word_);
  return digest_ == digest(call, machine::sp(context), machine::pc(context)) ? std::optional(call) : std::nullopt;
}

}  // namespace weft::base
