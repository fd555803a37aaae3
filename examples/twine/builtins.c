#define _POSIX_C_SOURCE 200809L

#include <stdlib.h>
#include <string.h>

#include "twine.h"

static value first(value arguments) { return head(0, arguments); }
static value second(value arguments) { return head(0, tail(0, arguments)); }
static intptr_t left(const struct call* call, value arguments) { return integer_of(call->line, first(arguments)); }
static intptr_t right(const struct call* call, value arguments) { return integer_of(call->line, second(arguments)); }
static value truth(const struct call* call, bool is_true) { return is_true ? integer(call->line, 1) : NULL; }

static value add(const struct call* call, value arguments) {
  return integer(call->line, left(call, arguments) + right(call, arguments));
}

static value subtract(const struct call* call, value arguments) {
  return integer(call->line, left(call, arguments) - right(call, arguments));
}

static value multiply(const struct call* call, value arguments) {
  intptr_t product = 0;
  if (__builtin_mul_overflow(left(call, arguments), right(call, arguments), &product)) product = INTPTR_MAX;
  return integer(call->line, product);
}

static value modulo(const struct call* call, value arguments) {
  const intptr_t divisor = right(call, arguments);
  if (divisor == 0) fail(call->line, "division by zero");
  return integer(call->line, left(call, arguments) % divisor);
}

static value less(const struct call* call, value arguments) {
  return truth(call, left(call, arguments) < right(call, arguments));
}

static value same(const struct call* call, value arguments) {
  value a = first(arguments);
  value b = second(arguments);
  return truth(call, a == b || (kind_of(a) == STRING && kind_of(b) == STRING && strcmp(chars_of(a), chars_of(b)) == 0));
}

static value make_list(const struct call* call, value arguments) {
  (void)call;
  return arguments;
}

static value prepend(const struct call* call, value arguments) {
  value rest = second(arguments);
  return cons(first(arguments), rest != NULL ? expect(call->line, PAIR, rest) : NULL);
}

static value list_head(const struct call* call, value arguments) { return head(call->line, first(arguments)); }
static value list_tail(const struct call* call, value arguments) { return tail(call->line, first(arguments)); }

static void write_line(void* arguments) {
  flockfile(stdout);
  for (value rest = arguments; rest != NULL; rest = tail(0, rest)) {
    if (rest != arguments) putchar(' ');
    print_value(stdout, first(rest), 0);
  }
  putchar('\n');
  funlockfile(stdout);
}

// A write may have to wait, and other goroutines should not.
static value print(const struct call* call, value arguments) {
  check(call->line, weft_blocking(write_line, arguments));
  return NULL;
}

static value sleep_milliseconds(const struct call* call, value arguments) {
  int64_t duration = 0;
  if (__builtin_mul_overflow(left(call, arguments), 1000000, &duration)) fail(call->line, "integer overflow");
  check(call->line, weft_sleep(duration));
  return NULL;
}

weft_chan* chan_of(int line, value any) {
  return any != NULL ? ((struct channel*)expect(line, CHANNEL, any))->chan : NULL;
}

static value make_channel(const struct call* call, value arguments) {
  struct channel* channel = must(weft_alloc(sizeof *channel));
  *channel = (struct channel){{CHANNEL}, weft_chan_new(sizeof(value), (size_t)left(call, arguments))};
  if (channel->chan == NULL) check(call->line, weft_error());
  return &channel->base;
}

static value send_value(const struct call* call, value arguments) {
  value sent = second(arguments);
  check(call->line, weft_send(chan_of(call->line, first(arguments)), &sent));
  return NULL;
}

static value receive_value(const struct call* call, value arguments) {
  value received = NULL;
  check(call->line, weft_recv(chan_of(call->line, first(arguments)), &received));
  return received;
}

static value close_channel(const struct call* call, value arguments) {
  check(call->line, weft_close(chan_of(call->line, first(arguments))));
  return NULL;
}

// The collector passes over pointers to these, as over any that are not its own.
static struct builtin builtins[] = {
    {{BUILTIN}, "+", 2, add},
    {{BUILTIN}, "-", 2, subtract},
    {{BUILTIN}, "*", 2, multiply},
    {{BUILTIN}, "%", 2, modulo},
    {{BUILTIN}, "<", 2, less},
    {{BUILTIN}, "=", 2, same},
    {{BUILTIN}, "list", -1, make_list},
    {{BUILTIN}, "cons", 2, prepend},
    {{BUILTIN}, "head", 1, list_head},
    {{BUILTIN}, "tail", 1, list_tail},
    {{BUILTIN}, "print", -1, print},
    {{BUILTIN}, "sleep", 1, sleep_milliseconds},
    {{BUILTIN}, "chan", 1, make_channel},
    {{BUILTIN}, "send", 2, send_value},
    {{BUILTIN}, "recv", 1, receive_value},
    {{BUILTIN}, "close", 1, close_channel},
};

value find_builtin(const char* name) {
  for (size_t i = 0; i < sizeof builtins / sizeof *builtins; ++i) {
    if (strcmp(builtins[i].name, name) == 0) return &builtins[i].base;
  }
  return NULL;
}
