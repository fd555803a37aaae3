// The workloads of peers/go, written for weft as a user would write them.
#include <weft/weft.hpp>

#include "bench/harness/harness.hpp"

int main(int argc, char** argv) { weft::run(bench::choose_workload(argc, argv)); }
