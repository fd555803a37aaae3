#include "tests/support/scenario.hpp"
#include "tests/tools/planted/scenarios.hpp"

int main(int argc, char** argv) {
  using namespace weft::test;
  return run_scenario(argc, argv,
                      {{"orderings", use_every_ordering},
                       // Valgrind is slow to start, so these share. The second of each pair tests the exit.
                       {"orderings and preemption", [] { use_every_ordering(), stop_goroutines_anywhere(); }},
                       {"memory and owners", [] { use_memory_well(), exit_with_owners(); }},
                       {"goroutine leak", prove_a_leak},
                       {"races", race_in_many_ways},
                       {"collected", use_collected_object},
                       {"buffer", overflow_buffer},
                       {"ended", use_ended_goroutine},
                       {"read", read_into_small_buffer},
                       {"integer", overflow_integer},
                       {"malloc leak", lose_memory}});
}
