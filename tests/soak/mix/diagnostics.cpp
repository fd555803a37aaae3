#include <array>
#include <sstream>
#include <string>

#include "tests/soak/mix/soak.hpp"

namespace soak {
namespace {

constexpr std::string_view kGzip = "\x1f\x8b";

void check_output(std::string_view start, FunctionRef<void(std::ostream&)> write) {
  std::ostringstream out;
  write(out);
  check(out.str().starts_with(start), "a profile or trace is malformed");
}

struct Reclaimed {
  ~Reclaimed() { ++leaks_reclaimed; }
};

void get_stuck(int way) {
  const Reclaimed reclaimed;
  switch (way) {
    case 0: Chan<Ptr<Parcel>>().send(make<Parcel>(way)); break;
    case 1: select(on_recv(Chan<int>()), on_send(Chan<int>(), 1)); break;
    case 2: Chan<int>::nil().recv(); break;
    default: make<Semaphore>(0)->acquire();
  }
  check(false, "a leaked goroutine woke");
}

void check_no_false_leak(const LeakReport& report) {
  for (const LeakFinding& finding : report.findings) {
    if (!finding.is_proven() || !finding.labels.empty()) continue;
    std::ostringstream text;
    text << report;
    base::write_error(text.str());
    check(false, "a false leak");
  }
  check(report.retracted == 0, "a false leak, which has woken");
}

// Starts a goroutine that only the result can wake.
Sender<Unit> start_decoy() {
  const Chan<Unit> channel;
  go([receiver = Receiver<Unit>(channel)] { receiver.recv(); });
  return channel;
}

}  // namespace

void take_profiles(Random& random) {
  set_block_profile_rate(random.one_in(2) ? 0us : 10us);
  set_mutex_profile_fraction(random.below(3));
  set_mem_profile_rate(4096 << random.below(8));
  {
    const CpuProfile cpu(1000);
    const Trace trace({.max_bytes = 64 << 10, .flight_recorder = random.one_in(2)});
    sleep(20ms);
    check_output(kGzip, [&](std::ostream& out) { cpu.write(out); });
    check_output("{", [&](std::ostream& out) { trace.write(out); });
  }
  static constinit std::size_t turn = 0;
  const std::string_view name = profiles()[turn++ % profiles().size()].name;
  check_output(kGzip, [&](std::ostream& out) { write_profile(name, out); });
  check_output("", [&](std::ostream& out) { write_profile(name, out, 1 + random.below(2)); });
}

void ask_debug_server(Random& random) {
  static constexpr std::array kPaths{"/metrics", "/debug/weft/data", "/debug/weft/leaks", "/debug/pprof/heap",
                                     "/debug/pprof/goroutine?debug=2"};
  const DebugServer server("127.0.0.1:0");
  crowd(random, 2, [&](int, Random& random) {
    const net::Conn conn = net::dial(server.address());
    conn.write(fmt::format("GET {} HTTP/1.1\r\nHost: localhost\r\n\r\n", kPaths[random.below(kPaths.size())]));
    if (random.one_in(4)) return conn.close();
    std::string reply;
    std::array<char, 4096> buffer{};
    while (const std::size_t size = conn.read(buffer)) reply.append(buffer.data(), size);
    check(reply.starts_with("HTTP/1.1 200"), "the debug server failed: " + reply.substr(0, 300));
    conn.close();
  });
}

// The planted leaks have a label. Every other goroutine of the process can be woken, the decoys only just.
void leak_and_reclaim(Random& random) {
  with_labels({{"planted", "yes"}}, [&] {
    for (int i = 0; i < 4; ++i, ++leaks_planted) go([way = random.below(4)] { get_stuck(way); });
  });
  if (planted_fault == "missed-leak") leaks_planted += 200;
  if (planted_fault == "false-leak") go([] { Chan<int>::nil().recv(); });

  const Chan<Sender<Unit>> in_buffer(1);
  in_buffer.send(start_decoy());
  const std::vector in_malloc{start_decoy()};
  const FuncTimer in_timer = after_func(1h, [decoy = start_decoy()] { decoy.close(); });
  std::atomic<bool> is_over = false;
  crowd(random, 3, [&](int party, Random& random) {
    if (party != 0) {
      for (; !is_over; sleep(random.moment())) in_buffer.send(*in_buffer.recv());
      return;
    }
    check_no_false_leak(find_leaks());
    check_no_false_leak(reclaim_leaks());
    is_over = true;
  });
  in_buffer.recv()->close();
  in_malloc[0].close();
  in_timer.reset(0s);
  // A stale word may hide a leak, or pin its frames.
  check(leaks_planted - leaks_reclaimed <= 40 + leaks_planted / 200, "leaks are not being reclaimed");
}

}  // namespace soak
