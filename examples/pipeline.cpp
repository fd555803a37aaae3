// A cancellable pipeline: an endless prime sieve, with a stage for each prime, that one cancel() takes down.
#include <chrono>
#include <cstdio>
#include <system_error>
#include <weft/weft.hpp>

namespace {

// A send or receive that is given a context throws once that is done, which unwinds the stage.
template <class Body>
weft::Receiver<int> add_stage(weft::WaitGroup& stages, Body body) {
  const weft::Chan<int> out;
  stages.go([out, body] {
    try {
      body(out);
    } catch (const std::system_error& error) {
      if (error.code() != weft::ContextError::kCanceled) std::printf("a stage gave up: %s\n", error.what());
    }
  });
  return out;
}

void print_primes(const weft::Context& context, weft::WaitGroup& stages, int count) {
  weft::Receiver<int> numbers = add_stage(stages, [context](const weft::Sender<int>& out) {
    for (int n = 2;; ++n) out.send(context, n);
  });
  for (int i = 0; i < count; ++i) {
    const int prime = *numbers.recv(context);
    std::printf("%d ", prime);
    numbers = add_stage(stages, [context, in = numbers, prime](const weft::Sender<int>& out) {
      for (;;) {
        if (const int n = *in.recv(context); n % prime != 0) out.send(context, n);
      }
    });
  }
}

}  // namespace

int main() {
  weft::run([] {
    const auto [context, cancel] = weft::with_timeout(weft::Context(), std::chrono::minutes(1));
    weft::WaitGroup stages;
    print_primes(context, stages, 10);
    cancel();
    stages.wait();
    std::puts("\nevery stage has stopped");
  });
}
