// A bounded worker pool: four goroutines share the jobs, and a full queue holds the producer back.
#include <cstdio>
#include <weft/weft.hpp>

namespace {

struct Result {
  long start;
  int steps;
};

int collatz_steps(long n) {
  int steps = 0;
  for (; n != 1; ++steps) n = n % 2 == 0 ? n / 2 : 3 * n + 1;
  return steps;
}

// Closes its results once the jobs are closed and every worker has finished.
weft::Receiver<Result> start_pool(int workers, const weft::Receiver<long>& jobs) {
  const weft::Chan<Result> results(16);
  weft::go([=] {
    weft::WaitGroup group;
    for (int i = 0; i < workers; ++i) {
      group.go([&] {
        for (const long job : jobs) results.send({job, collatz_steps(job)});
      });
    }
    group.wait();
    results.close();
  });
  return results;
}

}  // namespace

int main() {
  const Result longest = weft::run([] {
    const weft::Chan<long> jobs(16);
    weft::go([jobs] {
      for (long n = 1; n < 100'000; ++n) jobs.send(n);
      jobs.close();
    });
    Result best{1, 0};
    for (const Result& result : start_pool(4, jobs)) {
      if (result.steps > best.steps) best = result;
    }
    return best;
  });
  std::printf("the longest Collatz chain starts at %ld and takes %d steps\n", longest.start, longest.steps);
}
