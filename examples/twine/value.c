#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "twine.h"

static const char* const kind_names[] = {"nil",      "an integer", "a list",     "a symbol",
                                         "a string", "a function", "a function", "a channel"};

void fail(int line, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  fprintf(stderr, line != 0 ? "%s:%d: " : "%s: ", script_path, line);
  vfprintf(stderr, format, arguments);
  fputc('\n', stderr);
  va_end(arguments);
  exit(1);
}

void* must(void* object) {
  if (object == NULL) fail(0, "%s", weft_error_message());
  return object;
}

void check(int line, weft_status status) {
  if (status > WEFT_TIMEOUT) fail(line, "%s", weft_error_message());
}

enum kind kind_of(value any) {
  if (any == NULL) return NIL;
  return (uintptr_t)any % 2 != 0 ? INTEGER : any->kind;
}

void* expect(int line, enum kind kind, value any) {
  if (kind_of(any) != kind) fail(line, "expected %s, not %s", kind_names[kind], kind_names[kind_of(any)]);
  return any;
}

value integer(int line, intptr_t number) {
  if (number < INTPTR_MIN / 2 || number > INTPTR_MAX / 2) fail(line, "integer overflow");
  return (value)(number * 2 + 1);
}

intptr_t integer_of(int line, value any) { return ((intptr_t)expect(line, INTEGER, any) - 1) / 2; }

value make_text(enum kind kind, const char* chars, size_t size) {
  struct text* text = must(weft_alloc_data(sizeof *text + size + 1));
  text->base.kind = kind;
  memcpy(text->chars, chars, size);
  return &text->base;
}

const char* chars_of(value text) { return ((struct text*)text)->chars; }

static void print_list(FILE* out, value list, int depth) {
  fputc('(', out);
  for (value rest = list; rest != NULL; rest = tail(0, rest)) {
    if (rest != list) fputc(' ', out);
    print_value(out, head(0, rest), depth + 1);
  }
  fputc(')', out);
}

void print_value(FILE* out, value any, int depth) {
  const enum kind kind = kind_of(any);
  if (depth > 100) {
    fputs("...", out);
  } else if (kind == INTEGER) {
    fprintf(out, "%" PRIdPTR, integer_of(0, any));
  } else if (kind == PAIR) {
    print_list(out, any, depth);
  } else if (kind == SYMBOL || kind == STRING) {
    fputs(chars_of(any), out);
  } else {
    fprintf(out, kind == NIL ? "%s" : "<%s>", kind_names[kind]);
  }
}

// Filling a new object overwrites no pointer, so it needs no barrier.
value cons(value head, value tail) {
  struct pair* pair = must(weft_alloc(sizeof *pair));
  *pair = (struct pair){.base = {PAIR}, .head = head, .tail = tail};
  return &pair->base;
}

value head(int line, value list) { return list != NULL ? ((struct pair*)expect(line, PAIR, list))->head : NULL; }

value tail(int line, value list) { return list != NULL ? ((struct pair*)expect(line, PAIR, list))->tail : NULL; }

int length(int line, value list) {
  int count = 0;
  for (; list != NULL; list = tail(line, list)) ++count;
  return count;
}

void append(struct list_builder* list, value element) {
  value cell = cons(element, NULL);
  *(list->last != NULL ? &list->last->tail : &list->first) = cell;
  list->last = (struct pair*)cell;
}
