// ordeal FAULT SPARE START [JOB...]: does the jobs, or all, under a fault, and again once that is over. Each prints
// "JOB: ok" or what it threw, and a wrong result ends the process with status 1. When the fault begins, the runtime is
// "cold" (not started), "idle" (started) or "warm" (it has run a goroutine).
#include <poll.h>

#include <span>
#include <sstream>
#include <string>

#include "rt/net/address.hpp"
#include "tests/faults/programs/faults.hpp"

using namespace std::literals;
using namespace weft;
using namespace weft::test;

// Lets its goroutines go, and waits for them, even if starting one throws.
struct Crowd {
  ~Crowd() {
    gate.close();
    all.wait();
  }

  Chan<int> gate;
  WaitGroup all;
};

void park_goroutines() {
  constexpr int kCount = 200;
  std::atomic<int> parked = 0;
  Crowd crowd;
  for (int i = 0; i < kCount; ++i) {
    crowd.all.go([&, i] {
      const Ptr<int> number = make<int>(i);
      ++parked;
      crowd.gate.recv();
      expect(*number == i);
    });
  }
  sleep_until([&] { return parked == kCount; });
  collect();
}

struct Node {
  Ptr<Node> next;
  Array<int> numbers;
};

void fill_heap() {
  constexpr int kCount = 2000;
  Ptr<Node> list;
  const auto check = [&] {
    collect();
    for (Ptr<Node> node = list; node && node->next; node = node->next)
      expect(node->numbers[0] == node->next->numbers[0] + 1);
  };
  try {
    run([&] {
      for (int i = 0; i < kCount; ++i) {
        const Array<int> numbers = make_array<int>(1 + i % 2000);
        numbers[0] = i;
        list = make<Node>(list, numbers);
      }
    });
  } catch (const std::bad_alloc&) {
    check();
    throw;
  }
  check();
}

void block_threads() {
  Crowd crowd;
  for (int i = 0; i < 6; ++i) crowd.all.go([] { blocking([] { usleep(5000); }); });
}

void echo() {
  const net::Listener listener = net::listen("127.0.0.1:0");
  const auto closing = [](const net::Handle& handle) {
    return std::shared_ptr<void>(nullptr, [handle](void*) { handle.close(); });
  };
  const auto close_listener = closing(listener);
  const net::Conn client = net::dial(listener.address());
  const auto close_client = closing(client);
  const net::Conn server = listener.accept();
  const auto close_server = closing(server);
  std::array<char, 4> buffer{};
  client.write("ping"sv);
  expect(server.read(buffer) == 4 && buffer[3] == 'g');
}

// Only a search of memory shows that this goroutine can be woken.
[[gnu::noinline]] void await_raw_pointer(std::atomic<WaitGroup*>& place) {
  WaitGroup group;
  group.add(1);
  place = &group;
  group.wait();
}

LeakFinding examine_sleeper() {
  static std::atomic<WaitGroup*> place;
  place = nullptr;
  WaitGroup all;
  const auto wake = std::shared_ptr<void>(nullptr, [&](void*) {
    if (place != nullptr) place.load()->done();
    all.wait();
  });
  all.go([] { await_raw_pointer(place); });
  sleep_until([] { return place != nullptr; });
  for (;; sleep(1ms)) {
    const LeakReport report = find_leaks({.suspect_after = 1h});
    expect(report.leaked == 0);
    if (!report.empty()) return report.findings[0];
  }
}

void name_functions() {
  const std::string function = examine_sleeper().blocked_at.function;
  if (function != "await_raw_pointer") throw std::runtime_error("no name for " + function);
}

// A stream that cannot grow would otherwise pass for one that is broken.
void write_text(FunctionRef<void(std::ostream&)> write) {
  std::ostringstream out;
  out.exceptions(std::ios::badbit);
  write(out);
  expect(out.tellp() > 0);
}

void write_profiles() {
  for (const ProfileInfo& profile : profiles())
    write_text([&](std::ostream& out) { write_profile(profile.name, out); });
  write_text(write_prometheus);
  write_text(write_debug_page);
}

template <class Recorder>
void record() {
  const Recorder recorder;
  run([] {});
  write_text([&](std::ostream& out) { recorder.write(out); });
}

void attempt(std::string_view name, void (*job)()) {
  say(name);
  try {
    job();
    say(": ok\n");
  } catch (const std::exception& error) {
    for (const char* piece : {": ", error.what(), "\n"}) say(piece);
  }
}

void do_jobs(std::span<char*> chosen) {
  for (const auto& [name, job] : {Scenario{"goroutines", park_goroutines},
                                  {"heap", fill_heap},
                                  {"blocking", block_threads},
                                  {"net", echo},
                                  {"leaks", [] { examine_sleeper(); }},
                                  {"symbols", name_functions},
                                  {"profiles", write_profiles},
                                  {"trace", record<Trace>},
                                  {"cpu", record<CpuProfile>},
                                  {"server", [] { const DebugServer server("127.0.0.1:0"); }}}) {
    if (chosen.empty() || std::find(chosen.begin(), chosen.end(), name) != chosen.end()) attempt(name, job);
  }
}

// These end the process.

[[gnu::noinline]] int recurse(int depth) {
  const volatile int here = depth;
  return depth < 0 ? 0 : recurse(depth + 1) + here;
}

void panic_with_no_memory() {
  go([] {
    for (void* volatile kept = nullptr;;) kept = new void*(kept);
  });
  sleep(1h);
}

// The server and the caller's socket are there before the fault.
void call_debug_server(FunctionRef<Relief()> begin) {
  const DebugServer server("127.0.0.1:0");
  const net::Address address = net::resolve("tcp", server.address()).front();
  const int caller = socket(AF_INET, SOCK_STREAM, 0);
  const Relief relieve = begin();
  const std::string_view request = "GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n";
  expect(connect(caller, rt::sockaddr_of(address), rt::size_of(address)) == 0);
  send(caller, request.data(), request.size(), MSG_NOSIGNAL);
  pollfd answer{caller, POLLIN, 0};
  const bool can_accept = close(dup(caller)) == 0;
  expect((poll(&answer, 1, can_accept ? -1 : 50) == 1) == can_accept);
  relieve();
  std::array<char, 1024> text{};
  expect(recv(caller, text.data(), text.size() - 1, 0) > 0);
  say(text.data());
}

int main(int argc, char** argv) {
  if (argc < 4) return 64;
  const auto begin = [&] { return begin_fault(argv[1], std::stoul(argv[2])); };
  const std::span chosen(argv + 4, argv + argc);
  const std::string_view first = chosen.empty() ? "" : chosen[0];
  if (argv[3] == "idle"sv) max_procs();
  if (argv[3] == "warm"sv) run([] { static_cast<void>(make<int>()); });
  if (first == "caller") return call_debug_server(begin), 0;
  const Relief relieve = begin();
  if (first == "overflow") run([] { return recurse(0); });
  if (first == "fence") base::heavy_fence();
  if (first == "panic") panic_with_no_memory();
  if (first == "lookup") return attempt(first, [] { net::lookup_host("localhost"); }), 0;
  do_jobs(chosen);
  if (!relieve) return 0;
  relieve();
  say("relieved\n");
  do_jobs(chosen);
}
