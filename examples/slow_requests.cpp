// A service whose slowest requests are the collector's doing, and the fix. docs/diagnostics.md tracks it down.
//
//   slow_requests [--fixed] [SECONDS [PAGE.html]]
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string_view>
#include <vector>
#include <weft/weft.hpp>

namespace shop {

using namespace std::chrono_literals;

struct Product {
  int price = 0;
  int stock = 0;
  weft::Ptr<Product> cheaper;
  weft::Ptr<Product> dearer;
};

weft::Ptr<Product> build_catalogue(int low, int high) {
  if (low == high) return {};
  const int middle = (low + high) / 2;
  return weft::make<Product>(
      Product{middle, middle % 7, build_catalogue(low, middle), build_catalogue(middle + 1, high)});
}

constexpr int kProducts = 1'000'000;
constexpr std::size_t kLargestPage = std::size_t{1} << 20U;
constexpr std::size_t kRows = 200;
bool is_fixed = false;

weft::Array<long> render_page(const weft::Ptr<Product>& catalogue, long first) {
  // The problem: room for the largest page there could be. The fix: room for this one.
  weft::Array<long> page = weft::make_array<long>(is_fixed ? kRows : kLargestPage / sizeof(long));
  for (std::size_t row = 0; row < kRows; ++row) {
    const long price = (first + static_cast<long>(row)) % kProducts;
    const Product* product = catalogue.get();
    while (product->price != price) product = (price < product->price ? product->cheaper : product->dearer).get();
    page[row] = product->stock;
  }
  return page;
}

struct Log {
  weft::Histogram latencies;
  weft::Histogram assists;
};

Log serve_client(const weft::Ptr<Product>& catalogue, weft::Time until) {
  Log log;
  for (long request = 0; weft::now() < until; ++request) {
    const weft::Time start = weft::now();
    const weft::GoroutineTimes before = weft::goroutine_times();
    render_page(catalogue, request * 7919);
    log.assists.record((weft::goroutine_times() - before).assist);
    log.latencies.record(weft::now() - start);
    weft::sleep(1ms);
  }
  return log;
}

void print(const char* title, const weft::Histogram& times) {
  const auto ms = [&](double q) { return std::chrono::duration<double, std::milli>(times.quantile(q)).count(); };
  std::printf("%-10s median %7.3f ms   99%% %7.3f ms   99.9%% %7.3f ms\n", title, ms(0.5), ms(0.99), ms(0.999));
}

void serve(std::chrono::seconds duration, const char* page_path) {
  const weft::Ptr<Product> catalogue = build_catalogue(0, kProducts);
  const weft::Time until = weft::now() + duration;
  const std::uint64_t cycles = weft::gc_stats().cycles;
  const weft::Chan<Log> logs;
  constexpr int kClients = 8;
  for (int client = 0; client < kClients; ++client) {
    weft::with_labels({{"route", client % 4 == 0 ? "/search" : "/browse"}},
                      [&] { weft::go([=] { logs.send(serve_client(catalogue, until)); }); });
  }
  if (page_path != nullptr) {
    weft::sleep_until(until - 100ms);
    std::ofstream page(page_path);
    weft::write_debug_page(page);
  }
  Log all;
  for (int client = 0; client < kClients; ++client) {
    const Log log = *logs.recv();
    all.latencies += log.latencies;
    all.assists += log.assists;
  }
  std::printf("%lu requests, %lu cycles\n", all.latencies.count(), weft::gc_stats().cycles - cycles);
  print("latency", all.latencies);
  print("in assists", all.assists);
}

}  // namespace shop

int main(int argc, char** argv) {
  std::vector<const char*> args(argv + 1, argv + argc);
  shop::is_fixed = std::erase(args, std::string_view("--fixed")) != 0;
  char* end = nullptr;
  const long seconds = args.empty() ? 5 : std::strtol(args[0], &end, 10);
  if (seconds < 1 || seconds > 86'400 || (end != nullptr && *end != '\0') || args.size() > 2) {
    std::fputs("usage: slow_requests [--fixed] [SECONDS [PAGE.html]]\n", stderr);
    return 2;
  }
  weft::run([&] { shop::serve(std::chrono::seconds(seconds), args.size() == 2 ? args[1] : nullptr); });
}
