// For tests that are linked against the shaken build too.
#pragma once

namespace weft::test {

[[gnu::weak]] void only_in_shaken_build();

inline bool is_shaken() { return only_in_shaken_build != nullptr; }

// For a loop that is long in order to add up memory or depth, or to overlap cycles. The plain build runs all of it. In
// the shaken build a step costs many times more, and the first few meet each of its points.
inline int shortened_if_shaken(int steps) { return is_shaken() ? steps / 10 : steps; }

}  // namespace weft::test
