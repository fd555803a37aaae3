#include <list>
#include <optional>
#include <sstream>
#include <thread>

#include "diag/server/acceptor.hpp"
#include "diag/server/http.hpp"
#include "tests/diag/go_pprof.hpp"
#include "tests/server/support.hpp"
#include "tests/support/shown.hpp"

namespace weft::test {

using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::StartsWith;

TEST_CASE("the server listens on loopback unless it is told otherwise") {
  const std::string address = GENERATE("0", ":0", " LocalHost:0\r\n", "127.0.0.1:0");
  CHECK_THAT(DebugServer(address).address(), StartsWith("127.0.0.1:"));
}

TEST_CASE("an address that cannot be used is refused by name") {
  const std::string address =
      GENERATE("", "localhost", "localhost:", "65536", ":-1", "name.invalid:0", "::1:0", "[::1");
  CHECK_THROWS_WITH(DebugServer(address), ContainsSubstring('"' + address + "\" is not an address"));
  const DebugServer first("0");
  CHECK_THROWS_WITH(DebugServer(first.address()), ContainsSubstring("cannot listen on " + first.address()));
}

TEST_CASE("WEFT_DEBUG_ADDR starts a server, and nothing else does") {
  const auto start = [](const std::string& setting) {
    return shown(run_program("scenario", {.args = {"start"}, .env = {setting}}));
  };
  for (const char* unset : {"WEFT_DEBUG_ADDR", "WEFT_DEBUG_ADDR= "}) {
    const ProcessResult quiet = start(unset);
    CHECK((quiet.out == "ran\n" && quiet.err.empty()));
  }
  CHECK_THAT(start("WEFT_DEBUG_ADDR=:0").err, ContainsSubstring("http://127.0.0.1:"));
  const ProcessResult bad = start("WEFT_DEBUG_ADDR=yes");
  CHECK(bad.exit_code == 2);
  CHECK_THAT(bad.err, ContainsSubstring("WEFT_DEBUG_ADDR") && ContainsSubstring("\"yes\""));
  const DebugServer parent("0");
  const ProcessResult child = start("WEFT_DEBUG_ADDR=" + parent.address());
  CHECK(child.out == "ran\n");
  CHECK_THAT(child.err, ContainsSubstring("cannot listen"));
}

TEST_CASE("on loopback, a foreign Host is refused") {
  const DebugServer server("0");
  const auto status = [&](const std::string& host) { return Client(server).ask("/metrics", host).reply().status; };
  for (const char* host : {"localhost", "LOCALHOST:1", "127.0.0.1:6060", "127.1.2.3", "[::1]:80"}) {
    INFO(host);
    CHECK(status(host) == 200);
  }
  for (const char* host : {"", "name.invalid", "localhost.invalid", "127.0.0.1.invalid:80", "localhost:1@name.invalid",
                           "[::1].invalid", "192.0.2.1", "0.0.0.0"}) {
    INFO(host);
    CHECK(status(host) == 403);
  }
  CHECK(status("localhost\r\nHost: name.invalid") == 400);
}

TEST_CASE("a bad request gets an error that names the cause") {
  const DebugServer server("0");
  const auto [target, status, cause] = GENERATE(table<std::string, int, std::string>({
      {"/nothing", 404, "/debug/weft"},
      {"/debug/pprof/heap%0d%0aPlanted:1", 404, "Unknown profile"},
      {"/debug/pprof/heap%", 400, "hexadecimal"},
      {"/debug/pprof/heap?debug=x", 400, "\"debug\""},
      {"/debug/pprof/heap?seconds=0", 400, "\"seconds\""},
      {"/debug/pprof/heap?seconds=1&debug=1", 400, "together"},
      {"/debug/pprof/profile?seconds=1e9", 400, "3600"},
      {"/debug/pprof/trace?seconds=nan", 400, "3600"},
      {"/two words", 400, "HTTP"},
      {"/" + std::string(2 * diag::kMostHeaderBytes, 'a'), 431, "16384"},
  }));
  const Reply reply = get(server, target);
  CHECK(reply.status == status);
  CHECK_THAT(reply.body, ContainsSubstring(cause));
  CHECK_THAT(reply.header, !ContainsSubstring("Planted"));
}

TEST_CASE("methods and bodies") {
  const DebugServer server("0");
  const auto send = [&](const std::string& line, const std::string& rest) {
    return Client(server).send(line + " HTTP/1.1\r\nHost: localhost\r\n" + rest).reply();
  };
  CHECK(send("DELETE /metrics", "\r\n").status == 405);
  CHECK(send("POST /debug/pprof/symbol", "Content-Length: 999999999\r\n\r\n").status == 413);
  const Reply head = send("HEAD /metrics", "\r\n");
  CHECK(head.status == 200);
  CHECK(head.body.empty());
  std::ostringstream pcs;
  pcs << "0x1+" << reinterpret_cast<void*>(forgotten_sender);
  const std::string length = "Content-Length: " + std::to_string(pcs.str().size());
  CHECK_THAT(send("POST /debug/pprof/symbol", length + "\r\n\r\n" + pcs.str()).body,
             StartsWith("num_symbols: 1\n" + pcs.str().substr(4) + " planted::forgotten_sender\n"));
}

TEST_CASE("connections are limited in number and in time") {
  const DebugServer server("0");
  std::list<Client> idle;
  while (idle.size() < diag::kMostConnections) idle.emplace_back(server).send("GET /metr");
  CHECK(Client(server).reply().status == 503);
  for (const Client& client : idle) CHECK(client.reply().status == 408);
  idle.clear();
  wait_until([&] { return get(server, "/metrics").status == 200; });
}

TEST_CASE("a recording ends when its client or its server goes") {
  std::optional<DebugServer> server(std::in_place, "0");
  // Whichever of two arrives second is refused.
  const auto try_briefly = [&] { return get(*server, "/debug/pprof/trace?seconds=0.001"); };
  const auto occupy = [&](std::optional<Client>& client) {
    wait_until([&] {
      client.emplace(*server).ask("/debug/pprof/trace?seconds=3600");
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
      return try_briefly().status == 500 && try_briefly().status == 500;
    });
  };
  std::optional<Client> client;
  occupy(client);
  client.reset();
  wait_until([&] { return try_briefly().status == 200; });
  occupy(client);
  server.reset();
  CHECK_NOTHROW(Trace());
}

TEST_CASE("the server answers while every P is busy, and overlapping requests share a leak cycle") {
  const ProcessResult result =
      run_program("scenario", {.args = {"busy"}, .env = {"GOMAXPROCS=1", "GODEBUG=asyncpreemptoff=1"}});
  INFO(result);
  CHECK(result.out == "200 200 200 200 200 \n8 answers from 1 checks\n");
}

TEST_CASE("/debug/pprof/ takes Go's parameters") {
  const DebugServer server("0");
  plant_leaks(1);
  const std::string index = get(server, "/debug/pprof/").body;
  for (const ProfileInfo& profile : profiles()) {
    const std::string link = std::string(profile.name) + "?debug=1";
    INFO(link);
    CHECK_THAT(index, ContainsSubstring(link));
    CHECK_THAT(get(server, "/debug/pprof/" + link).header,
               ContainsSubstring("200 OK") && ContainsSubstring("text/plain"));
  }
  CHECK_THAT(get(server, "/debug/pprof/goroutineleak?debug=2").body, ContainsSubstring("[chan send (leaked)"));
  CHECK_THAT(get(server, "/debug/pprof/cmdline").body, ContainsSubstring("server_test"));
  const std::uint64_t forced = gc_stats().forced_cycles;
  get(server, "/debug/pprof/heap");
  CHECK(gc_stats().forced_cycles == forced);
  get(server, "/debug/pprof/heap?gc=1");
  CHECK(gc_stats().forced_cycles == forced + 1);
}

TEST_CASE("go tool pprof fetches profiles, and deltas leave out what was there before") {
  if (!have_go()) return;
  const DebugServer server("0");
  plant_leaks(3);
  const TempDir saved;
  const auto fetch = [&](const std::string& target) {
    const ProcessResult result =
        run_command(pprof_path(), {.args = {"-top", "http://" + server.address() + "/debug/pprof/" + target},
                                   .env = {"PPROF_TMPDIR=" + saved.path().string(), "no_proxy=*"}});
    return result.out + result.err;
  };
  CHECK_THAT(fetch("goroutineleak"), ContainsSubstring("forgotten_sender"));
  CHECK_THAT(fetch("goroutine?seconds=1"),
             ContainsSubstring("Type: goroutine") && !ContainsSubstring("forgotten_sender"));
  CHECK_THAT(fetch("nothing"), ContainsSubstring("Unknown profile"));
}

}  // namespace weft::test
