// More blocking calls at once than the thread limit allows. The process ends, and shows who holds the threads.
#include <unistd.h>

#include <weft/weft.hpp>

int main() {
  weft::set_max_threads(10);
  weft::WaitGroup all;
  for (int i = 0; i < 12; ++i) all.go([] { weft::blocking(pause); });
  all.wait();
}
