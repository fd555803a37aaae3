// GOMAXPROCS is min(CPUs, max(2, the cgroup's quota rounded up)). Try it under `taskset -c 0`, or under
// `systemd-run --user --scope -p CPUQuota=250%`, where it is 3 on a machine with that many CPUs.
#include <sched.h>

#include <iostream>
#include <weft/weft.hpp>

int main() {
  cpu_set_t cpus;
  if (sched_getaffinity(0, sizeof cpus, &cpus) != 0) return 1;
  std::cout << CPU_COUNT(&cpus) << " CPUs: GOMAXPROCS=" << weft::max_procs() << '\n';
}
