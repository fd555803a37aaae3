// A small search server with a bug: when one backend fails, the handler returns without hearing from the others.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <weft/weft.hpp>

namespace demo {

constexpr int kRequests = 4000;
constexpr int kClients = 8;
constexpr int kBackends = 3;

struct Hit {
  int score;
  weft::Ptr<Hit> next;
};

struct Reply {
  weft::Ptr<Hit> hits;  // null if the backend failed
};

Reply ask_backend(int request, int backend) {
  if (backend == 0 && request % 100 == 0) return {};
  weft::sleep(std::chrono::microseconds(200));
  Reply reply;
  for (int i = 0; i < 1000; ++i) reply.hits = weft::make<Hit>((request + backend * i) % 997, reply.hits);
  return reply;
}

// The best score, or -1.
int search(int request) {
  const weft::Chan<Reply> replies;  // The fix is to give this room for every reply: replies(kBackends).
  for (int backend = 0; backend < kBackends; ++backend) {
    weft::go([=] { replies.send(ask_backend(request, backend)); });
  }
  int best = -1;
  for (int i = 0; i < kBackends; ++i) {
    const Reply reply = *replies.recv();
    if (!reply.hits) return -1;  // Whoever has yet to send now waits for ever.
    for (const Hit* hit = reply.hits.get(); hit != nullptr; hit = hit->next.get()) best = std::max(best, hit->score);
  }
  return best;
}

void print_collector(int served) {
  using Milliseconds = std::chrono::duration<double, std::milli>;
  const weft::GcStats stats = weft::gc_stats();
  std::printf("%8d %7lu %9.1f %12.3f %12.3f %11.2f %11zu\n", served, static_cast<unsigned long>(stats.cycles),
              static_cast<double>(stats.live_bytes) / (1 << 20), Milliseconds(stats.pauses.quantile(0.5)).count(),
              Milliseconds(stats.pauses.quantile(0.99)).count(), Milliseconds(stats.assist_time).count(),
              weft::num_goroutine());
}

void serve(int total) {
  std::puts("requests  cycles  live MiB  pause p50 ms  pause p99 ms  assists ms  goroutines");
  const weft::Chan<int> requests;
  weft::WaitGroup clients;
  for (int i = 0; i < kClients; ++i) {
    clients.go([requests] {
      for (const int request : requests) search(request);
    });
  }
  for (int request = 1; request <= total; ++request) {
    requests.send(request);
    if (request % (total / 5) == 0) print_collector(request);
  }
  requests.close();
  clients.wait();
}

}  // namespace demo

int main(int argc, char** argv) {
  char* end = nullptr;
  const long requests = argc > 2 ? std::strtol(argv[2], &end, 10) : demo::kRequests;
  if (requests < 5 || requests > 1'000'000 || (end != nullptr && *end != '\0')) {
    std::fputs("usage: demo [PROFILE [REQUESTS, from 5 to 1000000]]\n", stderr);
    return 2;
  }
  const char* const path = argc > 1 ? argv[1] : "goroutineleak.pb.gz";
  std::ofstream profile(path, std::ios::binary);
  if (!profile) {
    std::perror(path);
    return 1;
  }
  const weft::LeakReport report = weft::check_leaks([=] { demo::serve(static_cast<int>(requests)); });
  std::cout << '\n' << report;
  weft::write_profile("goroutineleak", profile);
  std::cout << "\nThe profile is in " << path << '\n';
}
