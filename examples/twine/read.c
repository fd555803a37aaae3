// From text to lists. Each list gets a site, which is how weft's reports come to name the script's lines.
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "twine.h"

enum { MOST_NESTING = 200 };

struct reader {
  const char* at;
  int line;
  value symbols;
  struct scope* builtins;
};

static char peek(struct reader* reader) {
  for (;; ++reader->at) {
    if (*reader->at == ';') reader->at += strcspn(reader->at, "\n");
    if (!isspace((unsigned char)*reader->at)) return *reader->at;
    reader->line += *reader->at == '\n';
  }
}

static value intern(struct reader* reader, const char* chars, size_t size) {
  for (value rest = reader->symbols; rest != NULL; rest = tail(0, rest)) {
    const char* known = chars_of(head(0, rest));
    if (strncmp(known, chars, size) == 0 && known[size] == '\0') return head(0, rest);
  }
  value symbol = make_text(SYMBOL, chars, size);
  reader->symbols = cons(symbol, reader->symbols);
  value builtin = find_builtin(chars_of(symbol));
  if (builtin != NULL) define(reader->builtins, symbol, builtin);
  return symbol;
}

static value read_string(struct reader* reader) {
  const char* start = reader->at + 1;
  const size_t size = strcspn(start, "\"\n");
  if (start[size] != '"') fail(reader->line, "this string does not end on its line");
  reader->at = start + size + 1;
  return make_text(STRING, start, size);
}

static value read_word(struct reader* reader) {
  const char* start = reader->at;
  const size_t size = strcspn(start, " \t\n\v\f\r();\"");
  reader->at += size;
  char* end = NULL;
  const long number = strtol(start, &end, 10);
  if (end == reader->at) return integer(reader->line, number);
  return size == 3 && strncmp(start, "nil", size) == 0 ? NULL : intern(reader, start, size);
}

// The name in a list that so far is `(def (name ...)`, or else `outer`.
static const char* function_name(value list, const char* outer) {
  value target = head(0, tail(0, list));
  const bool is_def = kind_of(head(0, list)) == SYMBOL && strcmp(chars_of(head(0, list)), "def") == 0;
  return is_def && kind_of(target) == PAIR && kind_of(head(0, target)) == SYMBOL ? chars_of(head(0, target)) : outer;
}

static value read_form(struct reader* reader, const char* function, int depth) {
  if (peek(reader) == ')') fail(reader->line, "this ) closes nothing");
  if (peek(reader) == '"') return read_string(reader);
  if (peek(reader) != '(') return read_word(reader);

  const int line = reader->line;
  if (depth == MOST_NESTING) fail(line, "lists nest more than %d deep", MOST_NESTING);
  struct list_builder list = {0};
  for (++reader->at; peek(reader) != ')';) {
    if (peek(reader) == '\0') fail(line, "this ( is never closed");
    append(&list, read_form(reader, function_name(list.first, function), depth + 1));
  }
  ++reader->at;
  if (list.first != NULL) {
    ((struct pair*)list.first)->line = line;
    ((struct pair*)list.first)->site = weft_site_of(function, script_path, line);
  }
  return list.first;
}

value read_script(const char* source, struct scope* scope) {
  struct reader reader = {.at = source, .line = 1, .builtins = scope};
  struct list_builder forms = {0};
  while (peek(&reader) != '\0') append(&forms, read_form(&reader, "main", 0));
  return forms.first;
}
