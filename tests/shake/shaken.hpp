// For tests that are linked against the shaken build too.
#pragma once

namespace weft::test {

[[gnu::weak]] void only_in_shaken_build();

// For a loop that is long in order to add up memory or depth. The plain build runs all of it, and the shaken build,
// where a step costs many times more, meets each of its points in the first few.
inline int shortened_if_shaken(int steps) { return only_in_shaken_build != nullptr ? steps / 10 : steps; }

}  // namespace weft::test
