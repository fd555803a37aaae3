#include <string.h>

#include "twine.h"

enum { MOST_DEPTH = 10000, MOST_CASES = 16 };

static value eval(struct call* call, value form, struct scope* scope);

struct scope* new_scope(struct scope* outer) {
  struct scope* scope = must(weft_alloc(sizeof *scope));
  scope->outer = outer;
  return scope;
}

void define(struct scope* scope, value name, value bound) {
  struct binding* binding = must(weft_alloc(sizeof *binding));
  *binding = (struct binding){name, bound, scope->bindings};
  __atomic_thread_fence(__ATOMIC_RELEASE);  // Other goroutines may be looking up older names.
  weft_store(&scope->bindings, binding);
}

static struct binding* look_up(int line, value name, struct scope* scope) {
  for (; scope != NULL; scope = scope->outer) {
    for (struct binding* binding = scope->bindings; binding != NULL; binding = binding->next) {
      if (binding->name == name) return binding;
    }
  }
  fail(line, "%s is not defined", chars_of(expect(line, SYMBOL, name)));
}

static bool is_word(value any, const char* word) { return kind_of(any) == SYMBOL && strcmp(chars_of(any), word) == 0; }

static value nth(const struct call* call, value list, int index) {
  for (; index > 0; --index) list = tail(call->line, list);
  return head(call->line, list);
}

static value eval_do(struct call* call, value body, struct scope* scope) {
  value last = NULL;
  for (; body != NULL; body = tail(call->line, body)) last = eval(call, head(call->line, body), scope);
  return last;
}

value run_body(value body, struct scope* scope, int depth) {
  struct call call = {.depth = depth};
  weft_frame_enter(&call.frame, 0);
  value result = eval_do(&call, body, scope);
  weft_frame_leave(&call.frame);
  return result;
}

static value make_closure(value parameters, value body, struct scope* scope) {
  struct closure* closure = must(weft_alloc(sizeof *closure));
  *closure = (struct closure){{CLOSURE}, parameters, body, scope};
  return &closure->base;
}

static value eval_fn(struct call* call, value parts, struct scope* scope) {
  return make_closure(head(call->line, parts), tail(call->line, parts), scope);
}

static value eval_def(struct call* call, value parts, struct scope* scope) {
  const int line = call->line;
  value target = head(line, parts);
  const bool is_function = kind_of(target) == PAIR;
  define(scope, expect(line, SYMBOL, is_function ? head(line, target) : target),
         is_function ? make_closure(tail(line, target), tail(line, parts), scope)
                     : eval(call, nth(call, parts, 1), scope));
  return NULL;
}

static value eval_set(struct call* call, value parts, struct scope* scope) {
  value bound = eval(call, nth(call, parts, 1), scope);
  weft_store(&look_up(call->line, nth(call, parts, 0), scope)->value, bound);
  return bound;
}

static value eval_if(struct call* call, value parts, struct scope* scope) {
  return eval(call, nth(call, parts, eval(call, nth(call, parts, 0), scope) != NULL ? 1 : 2), scope);
}

static value eval_while(struct call* call, value parts, struct scope* scope) {
  while (eval(call, head(call->line, parts), scope) != NULL) {
    eval_do(call, tail(call->line, parts), new_scope(scope));
    weft_poll();
  }
  return NULL;
}

static void run_goroutine(void* argument) {
  const struct closure* closure = argument;
  run_body(closure->body, new_scope(closure->scope), 0);
}

static value eval_go(struct call* call, value body, struct scope* scope) {
  check(call->line, weft_go(run_goroutine, make_closure(NULL, body, scope)));
  return NULL;
}

// Each clause is `((recv channel name) body...)`, `((send channel value) body...)` or `(else body...)`.
static value eval_select(struct call* call, value clauses, struct scope* scope) {
  const int line = call->line;
  weft_case cases[MOST_CASES] = {0};
  value values[MOST_CASES] = {0};
  value clause_of[MOST_CASES + 1] = {0};
  value otherwise = NULL;
  size_t count = 0;
  for (; clauses != NULL; clauses = tail(line, clauses)) {
    value clause = head(line, clauses);
    value guard = head(line, clause);
    if (is_word(guard, "else")) {
      otherwise = clause;
      continue;
    }
    const bool is_send = is_word(head(line, guard), "send");
    if (!is_send && !is_word(head(line, guard), "recv")) fail(line, "a select has only send, recv and else clauses");
    if (count == MOST_CASES) fail(line, "a select has at most %d cases", MOST_CASES);
    cases[count] = (weft_case){chan_of(line, eval(call, nth(call, guard, 1), scope)), &values[count], is_send};
    if (is_send) values[count] = eval(call, nth(call, guard, 2), scope);
    clause_of[count++] = clause;
  }
  clause_of[count] = otherwise;

  size_t chosen = 0;
  check(line, weft_select(cases, count, otherwise != NULL ? 0 : WEFT_FOREVER, &chosen));
  struct scope* inner = new_scope(scope);
  value name = chosen < count && !cases[chosen].is_send ? nth(call, head(line, clause_of[chosen]), 2) : NULL;
  if (name != NULL) define(inner, expect(line, SYMBOL, name), values[chosen]);
  return eval_do(call, tail(line, clause_of[chosen]), inner);
}

static value apply(struct call* call, value function, value arguments) {
  const int line = call->line;
  const struct builtin* builtin = kind_of(function) == BUILTIN ? (const struct builtin*)function : NULL;
  const struct closure* closure = builtin == NULL ? expect(line, CLOSURE, function) : NULL;
  const int arity = builtin != NULL ? builtin->arity : length(line, closure->parameters);
  const int given = length(line, arguments);
  if (arity >= 0 && arity != given) fail(line, "the function takes %d arguments, not %d", arity, given);
  if (builtin != NULL) return builtin->apply(call, arguments);

  struct scope* scope = new_scope(closure->scope);
  for (value names = closure->parameters; names != NULL; names = tail(line, names)) {
    define(scope, expect(line, SYMBOL, head(line, names)), head(line, arguments));
    arguments = tail(line, arguments);
  }
  return run_body(closure->body, scope, call->depth);
}

static value eval_list(struct call* call, const struct pair* form, struct scope* scope) {
  static const struct {
    const char* name;
    value (*eval)(struct call* call, value parts, struct scope* scope);
  } special_forms[] = {{"def", eval_def}, {"set", eval_set}, {"fn", eval_fn},       {"if", eval_if},
                       {"do", eval_do},   {"go", eval_go},   {"while", eval_while}, {"select", eval_select}};
  for (size_t i = 0; i < sizeof special_forms / sizeof *special_forms; ++i) {
    if (is_word(form->head, special_forms[i].name)) return special_forms[i].eval(call, form->tail, scope);
  }
  value function = eval(call, form->head, scope);
  struct list_builder arguments = {0};
  for (value rest = form->tail; rest != NULL; rest = tail(form->line, rest)) {
    append(&arguments, eval(call, head(form->line, rest), scope));
  }
  return apply(call, function, arguments.first);
}

static value eval(struct call* call, value form, struct scope* scope) {
  if (kind_of(form) == SYMBOL) return look_up(call->line, form, scope)->value;
  if (kind_of(form) != PAIR) return form;

  const struct pair* list = (const struct pair*)form;
  const weft_site outer_site = call->frame.site;
  const int outer_line = call->line;
  call->frame.site = list->site;
  call->line = list->line;
  if (++call->depth > MOST_DEPTH)
    fail(list->line, "forms nest more than %d deep; is there endless recursion?", MOST_DEPTH);
  value result = eval_list(call, list, scope);
  --call->depth;
  call->frame.site = outer_site;
  call->line = outer_line;
  return result;
}
