#include "base/context.hpp"

#include <array>
#include <boost/context/detail/fcontext.hpp>
#include <cstdint>
#include <cstring>

namespace fcontext = boost::context::detail;

extern "C" {
void weft_context_entry(fcontext::transfer_t);
void weft_with_saved_context(void (*body)(void*, void*), void* arg, std::size_t header_size);

// The assembly jumps through this, because the function's linkage differs between Boost's versions.
[[gnu::used, gnu::visibility("hidden")]] extern const auto weft_jump_fcontext = &fcontext::jump_fcontext;
}

namespace weft::base {
namespace {

constexpr std::size_t kStackAlignment = 16;

#if defined(__x86_64__)
constexpr std::size_t kRegistersSize = 0x38;
constexpr std::size_t kPcOffset = 0x30;
#elif defined(__aarch64__)
constexpr std::size_t kRegistersSize = 0xb0;
constexpr std::size_t kPcOffset = 0xa0;
#else
#error "weft runs on x86-64 and aarch64"
#endif

std::uintptr_t saved_pc(const std::byte* registers) {
  std::uintptr_t pc = 0;
  std::memcpy(&pc, registers + kPcOffset, sizeof pc);
  return pc;
}

// Every Boost ends a context with the same registers, but what comes before them (floating-point modes, a stack
// protector's canary) depends on its version and build. Measuring is cheap, and needs no state in a signal handler.
struct Layout {
  std::size_t header_size;
  std::uintptr_t first_pc;  // Of a context that has never run.
};

Layout measure_layout() {
  alignas(kStackAlignment) std::array<std::byte, 256> stack;  // Only what Boost writes is read.
  std::byte* top = stack.data() + stack.size();
  const auto* context = static_cast<std::byte*>(fcontext::make_fcontext(top, stack.size(), weft_context_entry));
  const std::byte* registers = top - kRegistersSize;
  return {static_cast<std::size_t>(registers - context), saved_pc(registers)};
}

// For the gdb script, which cannot call anything in a core file.
[[gnu::used]] const std::size_t context_header_size = measure_layout().header_size;

}  // namespace

void* make_context(void* top, std::size_t size, void (*entry)(Transfer)) noexcept {
  // weft_context_entry finds `entry` just above its own frame.
  const std::size_t reserved = reinterpret_cast<std::uintptr_t>(top) % kStackAlignment + kStackAlignment;
  std::byte* slot = static_cast<std::byte*>(top) - reserved;
  const std::array<void (*)(Transfer), 2> words{entry, nullptr};
  std::memcpy(slot, words.data(), sizeof words);
  return fcontext::make_fcontext(slot, size - reserved, weft_context_entry);
}

void with_saved_context(void (*body)(void* context, void* arg), void* arg) {
  weft_with_saved_context(body, arg, measure_layout().header_size);
}

const void* saved_registers(const void* context) noexcept {
  const Layout layout = measure_layout();
  const std::byte* registers = static_cast<const std::byte*>(context) + layout.header_size;
  return saved_pc(registers) == layout.first_pc ? nullptr : registers;
}

}  // namespace weft::base
