// Early returns, timeouts, double sends and ranges that nobody closes.
#include <memory>

#include "tests/corpus/patterns/corpus.hpp"

namespace weft::corpus {
namespace {

// Early return.

PROGRAM(error_before_receive, .leaked = 1) {
  const Chan<int> result(fixed ? 1 : 0);
  go([result] { result.send(1); });
}

PROGRAM(exception_before_receive, .leaked = 1) {
  recover([&] {
    const Chan<int> result(fixed ? 1 : 0);
    go([result] { result.send(1); });
    fail();
    result.recv();
  });
}

PROGRAM(first_replica_wins, .leaked = 4) {
  const Chan<int> answers(fixed ? 5 : 0);
  for (int i = 0; i < 5; ++i) go([answers, i] { answers.send(i); });
  answers.recv();
}

PROGRAM(buffer_one_too_small, .leaked = 1) {
  const Chan<int> errors(fixed ? 3 : 2);
  for (int i = 0; i < 3; ++i) go([errors, i] { errors.send(i); });
}

PROGRAM(return_before_sending_the_job, .leaked = 1) {
  const Chan<int> job;
  go([job] { job.recv(); });
  if (fixed) job.close();
}

PROGRAM(worker_fails_without_answering, .leaked = 1) {
  const Chan<int> answer;
  go([answer, fixed] {
    if (fixed) answer.close();
  });
  answer.recv();
}

PROGRAM(consumer_breaks_out_of_a_pipeline, .leaked = 2) {
  const Chan<int> numbers;
  const Chan<int> squares;
  go([numbers] {
    for (int i = 0; i < 9; ++i) numbers.send(i);
    numbers.close();
  });
  go([numbers, squares] {
    for (const int n : numbers) squares.send(n * n);
    squares.close();
  });
  for (const int square : squares) {
    if (square > 3 && !fixed) break;
  }
}

PROGRAM(request_carries_its_own_queue, .leaked = 1) {
  struct Request {
    Chan<Request> retry;
  };
  const Chan<Request> queue(fixed ? 1 : 0);
  go([queue] { queue.send({queue}); });
}

PROGRAM(server_drops_a_request, .leaked = 1) {
  const Chan<Sender<int>> requests;
  go([requests, fixed] {
    const Sender<int> reply = *requests.recv();
    if (fixed) reply.close();
  });
  const Chan<int> reply;
  requests.send(reply);
  reply.recv();
}

PROGRAM(channel_never_made, .leaked = 1) {
  const Chan<int> events = fixed ? Chan<int>(1) : Chan<int>::nil();
  go([events] { events.send(1); });
}

PROGRAM(every_case_disabled, .leaked = 1) {
  Chan<int> source;
  source.close();
  while (source || !fixed) select(on_recv(source, [&] { source = Chan<int>::nil(); }));
}

// Timeout.

PROGRAM(timeout_abandons_the_worker, .leaked = 1) {
  const SlowWork work;
  const Chan<int> result(fixed ? 1 : 0);
  go([result, slow = work.result()] { result.send(slow.recv().value_or(0)); });
  select(on_recv(result), on_recv(after(1ms)));
}

PROGRAM(each_retry_abandons_a_worker, .leaked = 3) {
  const SlowWork work;
  for (int attempt = 0; attempt < 3; ++attempt) {
    const Chan<int> result(fixed ? 1 : 0);
    go([result, slow = work.result()] { result.send(slow.recv().value_or(0)); });
    select(on_recv(result), on_recv(after(1ms)));
  }
}

PROGRAM(deadline_abandons_the_worker, .leaked = 1) {
  const SlowWork work;
  const Context context = with_timeout(Context(), 1ms).first;
  const Chan<int> result;
  go([=, slow = work.result()] {
    slow.recv();
    select(on_send(result, 1), on_recv(fixed ? context.done() : Receiver<Unit>()));
  });
  select(on_recv(result), on_recv(context.done()));
}

PROGRAM(poll_misses_the_answer, .leaked = 1) {
  const SlowWork work;
  const Chan<int> result(fixed ? 1 : 0);
  go([result, slow = work.result()] { result.send(slow.recv().value_or(0)); });
  result.try_recv();
}

PROGRAM(home_made_timer_outlives_the_work, .leaked = 1) {
  const Chan<int> timeout(fixed ? 1 : 0);
  go([timeout] {
    sleep(1ms);
    timeout.send(0);
  });
}

PROGRAM(draining_a_stopped_timer, .leaked = 1) {
  const Timer timer(1h);
  timer.stop();
  if (!fixed) timer.chan().recv();
}

PROGRAM(timer_function_reports_to_nobody, .leaked = 1) {
  const Chan<int> started;
  const Chan<int> expired(fixed ? 1 : 0);
  after_func(1ms, [started, expired] {
    started.close();
    expired.send(1);
  });
  started.recv();
}

// Double send.

PROGRAM(no_return_after_sending_the_error, .leaked = 1) {
  const Chan<int> result;
  go([result, fixed] {
    result.send(-1);
    if (fixed) return;
    result.send(1);
  });
  result.recv();
}

PROGRAM(deferred_send_repeats_the_answer, .leaked = 1) {
  const Chan<int> done;
  go([done, fixed] {
    const Defer report([&] { done.send(0); });
    if (!fixed) done.send(1);
  });
  done.recv();
}

PROGRAM(both_copy_directions_report, .leaked = 1) {
  const Chan<int> closed(fixed ? 2 : 0);
  go([closed] { closed.send(0); });
  go([closed] { closed.send(1); });
  closed.recv();
}

PROGRAM(notifying_twice, .leaked = 1) {
  const Chan<int> changed(1);
  for (int i = 0; i < 2; ++i) fixed ? static_cast<void>(changed.try_send(i)) : changed.send(i);
}

PROGRAM(one_signal_for_three_listeners, .leaked = 2) {
  const Chan<int> quit;
  for (int i = 0; i < 3; ++i) go([quit] { quit.recv(); });
  fixed ? quit.close() : quit.send(0);
}

PROGRAM(both_sides_send_first, .leaked = 2) {
  const Chan<int> ping;
  const Chan<int> pong(fixed ? 1 : 0);
  go([ping, pong] {
    pong.send(0);
    ping.recv();
  });
  ping.send(0);
  pong.recv();
}

// Unclosed range.

void drain(const Receiver<int>& values) {
  for (const int value : values) static_cast<void>(value);
}

PROGRAM(pool_is_never_told_the_jobs_are_over, .leaked = 3) {
  const Chan<int> jobs;
  for (int i = 0; i < 3; ++i) go([jobs] { drain(jobs); });
  for (int i = 0; i < 9; ++i) jobs.send(i);
  if (fixed) jobs.close();
}

PROGRAM(stage_does_not_pass_the_close_on, .leaked = 1) {
  const Chan<int> in;
  const Chan<int> out;
  go([in, out, fixed] {
    for (const int value : in) out.send(value);
    if (fixed) out.close();
  });
  go([out] { drain(out); });
  in.send(1);
  in.close();
}

PROGRAM(exception_skips_the_close, .leaked = 1) {
  const Chan<int> rows;
  go([rows] { drain(rows); });
  recover([&] {
    rows.send(1);
    fail();
    if (!fixed) rows.close();
  });
  if (fixed) rows.close();
}

PROGRAM(close_comes_after_the_range, .leaked = 1) {
  const Chan<int> results(2);
  results.send(1);
  if (fixed) results.close();
  drain(results);
  if (!fixed) results.close();
}

PROGRAM(only_the_last_subscriber_is_closed, .leaked = 19) {
  Vector<Chan<int>> subscribers;
  for (int i = 0; i < 20; ++i) {
    subscribers.push_back(Chan<int>());
    go([events = subscribers.back()] { drain(events); });
  }
  for (std::size_t i = fixed ? 0 : 19; i < 20; ++i) subscribers[i].close();
}

PROGRAM(global_keeps_only_the_receiving_end, .leaked = 1) {
  static Receiver<int> feed;
  const Chan<int> source;
  feed = source;
  go([source] { drain(source); });
  if (fixed) source.close();
}

PROGRAM(global_queue_is_never_closed, .suspects = 2) {
  static Sender<int> queue;
  const Chan<int> jobs;
  queue = jobs;
  for (int i = 0; i < 2; ++i) go([jobs] { drain(jobs); });
  if (fixed) queue.close();
}

PROGRAM(channel_behind_a_shared_ptr, .suspects = 1) {
  const auto events = std::make_shared<Chan<int>>();
  go([events] { drain(*events); });
  if (fixed) events->close();
}

}  // namespace
}  // namespace weft::corpus
