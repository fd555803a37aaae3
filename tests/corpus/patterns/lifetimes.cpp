// Things that are started and never stopped, and contexts that are never cancelled.
#include <array>

#include "tests/corpus/patterns/corpus.hpp"

namespace weft::corpus {
namespace {

// Start without stop.

struct Service {
  void serve() const {
    while (select(on_recv(requests), on_recv(quit)) == 0) yield();
  }

  Chan<int> requests;
  Chan<int> quit;
};

Ptr<Service> start_service() {
  Ptr<Service> service = make<Service>();
  go([service] { service->serve(); });
  return service;
}

PROGRAM(service_is_never_stopped, .leaked = 1) {
  const Ptr<Service> service = start_service();
  service->requests.send(1);
  if (fixed) service->quit.close();
}

PROGRAM(reload_drops_the_old_service, .leaked = 2) {
  Ptr<Service> service = start_service();
  for (int i = 0; i < 2; ++i) {
    if (fixed) service->quit.close();
    service = start_service();
  }
  service->quit.close();
}

PROGRAM(started_twice_and_stopped_once, .leaked = 1) {
  const Ptr<Service> service = start_service();
  if (!fixed) go([service] { service->serve(); });
  service->quit.send(0);
}

PROGRAM(stopped_twice, .leaked = 1) {
  const Ptr<Service> service = start_service();
  Once once;
  const auto stop = [&] { service->quit.send(0); };
  once.call(stop);
  fixed ? once.call(stop) : stop();
}

PROGRAM(evicted_entry_is_not_stopped, .leaked = 1) {
  Map<int, Ptr<Service>> sessions;
  sessions[7] = start_service();
  if (fixed) sessions[7]->quit.close();
  sessions.erase(7);
}

PROGRAM(destructor_would_stop_it_but_it_holds_the_owner, .leaked = 1) {
  struct Owner {
    ~Owner() { quit.close(); }  // NOLINT(bugprone-exception-escape): it is closed only here
    Chan<int> quit;
  };
  const Ptr<Owner> owner = make<Owner>();
  go([quit = owner->quit, self = fixed ? nullptr : owner] { quit.recv(); });
}

PROGRAM(range_over_a_stopped_ticker, .leaked = 1) {
  const Ticker ticker(1h);
  const Chan<int> quit;
  go([ticks = ticker.chan(), quit = fixed ? quit : Chan<int>::nil()] { select(on_recv(ticks), on_recv(quit)); });
  ticker.stop();
  quit.close();
}

PROGRAM(keeping_alive_with_an_empty_select, .leaked = 1) {
  go([fixed] {
    if (!fixed) select();
  });
}

PROGRAM(iterator_held_by_a_leak, .leaked = 2) {
  const Chan<int> out(fixed ? 1 : 0);
  go([out] {
    Pull<int> numbers = pull<int>([](const Yield<int>& yield) {
      for (int i = 0; yield(i);) ++i;
    });
    out.send(*numbers.next());
  });
}

PROGRAM(ticker_loop_is_never_stopped, .suspects = 1) {
  const Chan<int> quit;
  go([quit] {
    const Ticker ticker(1h);
    while (select(on_recv(ticker.chan()), on_recv(quit)) == 0) yield();
  });
  if (fixed) quit.close();
}

PROGRAM(janitor_sleeps_through_its_stop, .suspects = 1) {
  const Chan<int> quit;
  go([quit, fixed] { fixed ? static_cast<void>(select(on_recv(quit), on_recv(after(1h)))) : sleep(1h); });
  quit.close();
}

PROGRAM(registry_keeps_a_forgotten_service, .suspects = 1) {
  static Ptr<Service> registered;
  registered = start_service();
  if (fixed) registered->quit.close();
}

PROGRAM(reader_of_a_silent_socket, .suspects = 1) {
  const net::PacketConn socket = net::listen_packet("udp", "127.0.0.1:0");
  go([socket] {
    std::array<char, 8> buffer{};
    recover([&] { socket.read_from(buffer); });
  });
  if (fixed) socket.close();
}

// Lost cancel.

void watch(const Context& context) {
  go([context] { context.done().recv(); });
}

PROGRAM(cancel_is_dropped, .leaked = 1) {
  const auto [context, cancel] = with_cancel(Context());
  watch(context);
  if (fixed) cancel();
}

PROGRAM(cancel_is_overwritten, .leaked = 1) {
  std::pair<Context, Cancel> current = with_cancel(Context());
  watch(current.first);
  if (fixed) current.second();
  current = with_cancel(Context());
  watch(current.first);
  current.second();
}

PROGRAM(child_is_cancelled_instead_of_the_parent, .leaked = 1) {
  const auto [parent, cancel_parent] = with_cancel(Context());
  const auto [child, cancel_child] = with_cancel(parent);
  watch(parent);
  watch(child);
  (fixed ? cancel_parent : cancel_child)();
}

PROGRAM(whole_tree_is_forgotten, .leaked = 4) {
  const auto [root, cancel] = with_cancel(Context());
  Context context = root;
  for (int depth = 0; depth < 4; ++depth) watch(context = with_cancel(context).first);
  if (fixed) cancel();
}

PROGRAM(background_is_passed_instead, .leaked = 1) {
  const auto [context, cancel] = with_cancel(Context());
  watch(fixed ? context : Context());
  cancel();
}

PROGRAM(detached_from_its_request, .leaked = 1) {
  const auto [context, cancel] = with_cancel(Context());
  watch(with_cancel(fixed ? context : without_cancel(context)).first);
  cancel();
}

PROGRAM(global_context_outlives_its_cancel, .leaked = 1) {
  static Context held;
  const auto [context, cancel] = with_cancel(Context());
  watch(held = context);
  if (fixed) cancel();
}

PROGRAM(cancel_is_deferred_by_the_waiter, .leaked = 1) {
  const std::pair<Context, Cancel> scope = with_cancel(Context());
  const Defer cancel(scope.second);
  if (fixed) go(scope.second);
  scope.first.done().recv();
}

PROGRAM(producer_ignores_the_context, .leaked = 1) {
  const std::pair<Context, Cancel> scope = with_cancel(Context());
  const Chan<int> values;
  go([values, context = fixed ? scope.first : Context()] {
    recover([&] {
      for (;;) values.send(context, 1);
    });
  });
  values.recv();
  scope.second();
}

PROGRAM(parent_lives_as_long_as_the_server, .suspects = 1) {
  static const std::pair<Context, Cancel> server = with_cancel(Context());
  const auto [context, cancel] = with_cancel(server.first);
  watch(context);
  if (fixed) cancel();
}

PROGRAM(left_to_a_distant_deadline, .suspects = 1) {
  const auto [context, cancel] = with_timeout(Context(), 1h);
  watch(context);
  if (fixed) cancel();
}

}  // namespace
}  // namespace weft::corpus
