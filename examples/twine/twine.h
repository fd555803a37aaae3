// Twine: a small Lisp with goroutines, on weft's C interface alone. docs/embedding.md describes the language.
#pragma once

#include <stdio.h>
#include <weft/weft.h>

// NULL is nil, which is also false and the empty list. An odd word is an integer. Anything else points to an object.
typedef struct object* value;

// NOLINTNEXTLINE(readability-identifier-naming): C's style
enum kind { NIL, INTEGER, PAIR, SYMBOL, STRING, CLOSURE, BUILTIN, CHANNEL };

struct object {
  enum kind kind;
};

struct pair {
  struct object base;
  int line;  // These two are set if it was read from the script.
  weft_site site;
  value head;
  value tail;
};

// A symbol or a string. Symbols with the same text are the same object.
struct text {
  struct object base;
  char chars[];
};

struct binding {
  value name;
  value value;
  struct binding* next;
};

struct scope {
  struct binding* bindings;
  struct scope* outer;
};

struct closure {
  struct object base;
  value parameters;
  value body;
  struct scope* scope;
};

struct channel {
  struct object base;
  weft_chan* chan;
};

// One call of a script's function, or the top of a goroutine.
struct call {
  weft_frame frame;
  int line;
  int depth;  // of the forms that the goroutine is in the middle of
};

struct builtin {
  struct object base;
  const char* name;
  int arity;  // or -1 for any
  value (*apply)(const struct call* call, value arguments);
};

extern const char* script_path;

// Prints "path:line: message" and exits.
_Noreturn void fail(int line, const char* format, ...) __attribute__((format(printf, 2, 3)));
// These fail with weft's message if what they are given says that it has one.
void* must(void* object);
void check(int line, weft_status status);

enum kind kind_of(value any);
// Returns `any`, or fails unless it is of that kind.
void* expect(int line, enum kind kind, value any);
value integer(int line, intptr_t number);
intptr_t integer_of(int line, value any);
value make_text(enum kind kind, const char* chars, size_t size);
const char* chars_of(value text);
void print_value(FILE* out, value any, int depth);

value cons(value head, value tail);
// Both are nil for nil.
value head(int line, value list);
value tail(int line, value list);
int length(int line, value list);

// Builds a list from its first element on.
struct list_builder {
  value first;
  struct pair* last;
};
void append(struct list_builder* list, value element);

// Returns the script's forms. `scope` gets the builtins that they name.
value read_script(const char* source, struct scope* scope);
// NULL if there is none.
value find_builtin(const char* name);
weft_chan* chan_of(int line, value any);

struct scope* new_scope(struct scope* outer);
void define(struct scope* scope, value name, value bound);
// Evaluates `body` as a call of its own, inside `depth` forms, and returns its last value.
value run_body(value body, struct scope* scope, int depth);
