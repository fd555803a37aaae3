// Since version 2.41, glibc makes every cancellable call from one stub, whose instructions say nothing about the word
// that a result overwrites. Its callers still hold that word in a register or on the stack, at a place that depends on
// how libc was compiled. The place is learned by interrupting calls whose words are known.
#pragma once

#include <ucontext.h>

#include <cstdint>
#include <optional>

namespace weft::base {

// Call once, after the handler is installed. Returns whether the handler can tell libc's calls without help from /proc.
bool learn_shared_stub();

// For the handler. Returns true if the signal belongs to learn_shared_stub.
bool observe_stub_probe(const ucontext_t& context);

// The overwritten word, if the context is just behind the stub's call.
std::optional<std::uintptr_t> shared_stub_word(const ucontext_t& context);

}  // namespace weft::base
