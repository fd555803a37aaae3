#include <iostream>
#include <string>
#include <weft/weft.hpp>

#include "../identify.h"

namespace {

// The host's allocator and weft's are busy at once, on several threads and through collections.
bool strings_survive() {
  constexpr std::size_t kSenders = 4;
  constexpr std::size_t kEach = 500;
  const weft::Chan<std::string> strings(16);
  for (std::size_t i = 0; i < kSenders; ++i) {
    weft::go([strings] {
      for (std::size_t size = 0; size < kEach; ++size) strings.send(std::string(size, 'x'));
    });
  }
  std::size_t total = 0;
  for (std::size_t i = 0; i < kSenders * kEach; ++i) {
    if (i % kEach == 0) weft::collect();
    const std::string text = strings.recv().value();
    if (text.find_first_not_of('x') == std::string::npos) total += text.size();
  }
  return total == kSenders * kEach * (kEach - 1) / 2;
}

void take_first_answer() {
  const weft::Chan<int> answers;
  for (int i = 0; i < 5; ++i) weft::go([answers, i] { answers.send(i); });
  (void)answers.recv();
}

}  // namespace

int main() {
  identify();
  if (!weft::run(strings_survive)) return 1;
  std::cout << weft::check_leaks(take_first_answer, {.patience = std::chrono::seconds(30)});
}
