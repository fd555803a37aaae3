// Whole-process behaviour, by the scenario's name.
#include <chrono>
#include <csignal>
#include <cstdio>
#include <iostream>
#include <string_view>
#include <thread>
#include <weft/weft.hpp>

namespace {

using namespace std::chrono_literals;

void leak(int count) {
  for (int i = 0; i < count; ++i) weft::go([channel = weft::Chan<int>()] { channel.send(1); });
}

void await_leaks(std::size_t count) {
  while (weft::find_leaks().leaked < count) weft::sleep(1ms);
}

// Main parks in an empty select, and a worker on a channel that only main holds.
void parked_main() {
  weft::run([] {
    const weft::Chan<int> jobs;
    weft::go([jobs] { jobs.recv(); });
    weft::go([] {
      await_leaks(1);
      std::cout << weft::find_leaks({.suspect_after = 0s}) << std::flush;
      std::_Exit(0);
    });
    weft::select();
  });
}

// A thread that takes no signal could be holding anything in its registers.
void deaf_thread(bool sleeps) {
  std::atomic<int> stage = 0;
  std::thread thread([&] {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    for (stage = 1; stage == 1;) {
      if (sleeps) stage.wait(1);
    }
  });
  while (stage == 0) std::this_thread::yield();
  leak(1);
  weft::LeakReport report;
  while ((report = weft::find_leaks()).empty()) weft::sleep(1ms);
  std::cout << report;
  stage = 2;
  stage.notify_one();
  thread.join();
  await_leaks(1);
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view name = argc > 1 ? argv[1] : "";
  if (name == "profile") {
    weft::with_labels({{"tenant", "a"}}, [] { leak(3); });
    static const weft::Chan<int> global;
    weft::go([] { global.recv(); });
    await_leaks(3);
    weft::write_profile(argv[2], std::cout, std::stoi(argv[3]));
  } else if (name == "parked-main") {
    parked_main();
  } else if (name == "deaf-thread") {
    deaf_thread(std::string_view(argv[2]) == "asleep");
  } else if (name == "exit") {
    std::printf("buffered");
    leak(std::stoi(argv[2]));
    weft::go([] { weft::sleep(1h); });
    await_leaks(std::stoul(argv[2]));
    return std::stoi(argv[3]);
  } else if (name == "watch") {
    leak(2);
    while (weft::metric("/leaks/checks:checks") < 2) weft::sleep(10ms);
  } else {
    return 64;
  }
}
