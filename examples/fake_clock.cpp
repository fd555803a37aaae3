// A test on the fake clock: a day of retries with exponential backoff, checked to the nanosecond, with no real waiting.
#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <functional>
#include <stdexcept>
#include <weft/weft.hpp>

using namespace std::chrono_literals;

namespace {

// The code under test, which knows nothing of fake clocks.
bool retry(const weft::Context& context, const std::function<bool()>& attempt) {
  for (weft::Duration delay = 1s; !attempt(); delay = std::min<weft::Duration>(2 * delay, 1h)) {
    if (weft::select(weft::on_recv(weft::after(delay)), weft::on_recv(context.done())) == 1) return false;
  }
  return true;
}

void expect(bool is_true, const char* claim) {
  if (!is_true) throw std::logic_error(claim);
  std::printf("ok: %s\n", claim);
}

}  // namespace

int main() {
  weft::synctest::run([] {
    const weft::Time start = weft::now();
    const weft::Context context = weft::with_timeout(weft::Context(), 24h).first;
    std::atomic<int> attempts = 0;
    const weft::Chan<bool> outcome;
    weft::go([&] { outcome.send(retry(context, [&] { return ++attempts == 1000; })); });

    weft::sleep(7s);
    weft::synctest::wait();  // The retry that is due at this very moment gets its turn.
    expect(attempts == 4, "it tries after 0, 1, 3 and 7 seconds");
    expect(outcome.recv() == false, "it gives up");
    expect(weft::now() - start == 24h, "that takes exactly a day");
    expect(attempts == 35, "it never waits for more than an hour");
  });
}
