// weft's C interface, for C11 and for foreign function interfaces. docs/embedding.md is the guide.
//
// Any goroutine or thread may call anything here, and the first call that needs the runtime starts it. A function that
// can fail returns a weft_status, or NULL in place of a pointer; weft_error() and weft_error_message() then say why.
// Times are in nanoseconds.
//
// The collector sees goroutines' stacks and registers, managed objects and roots. It does not see globals, malloc's
// memory or plain threads' stacks. So whatever weft hands to a plain thread is held for it: see weft_scope_open().
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <weft/version.h>

// Inlined into C callers. The library exports each such function too.
#ifndef WEFT_INLINE
#define WEFT_INLINE extern __inline __attribute__((__gnu_inline__, __always_inline__))
#endif

#ifdef __cplusplus
extern "C" {
#endif

// Errors.

typedef enum weft_status {  // NOLINT(readability-identifier-naming): C's style
  WEFT_OK,
  // These three are answers and not errors, so they leave weft_error() alone.
  WEFT_CLOSED,    // the channel is closed and drained
  WEFT_TIMEOUT,   // nothing was ready in time, or the context's deadline has passed
  WEFT_CANCELED,  // the context has been cancelled

  WEFT_INVALID,    // a bad argument or setting
  WEFT_MISUSE,     // where Go panics, as for a send on a closed channel
  WEFT_BUSY,       // weft_stop() found the runtime in use
  WEFT_NO_MEMORY,  // even after a collection
  WEFT_FAILED,     // the kernel refused, or a C++ callback threw
} weft_status;

// The last failure of the calling goroutine or thread. The text lasts until its next.
weft_status weft_error(void);
const char* weft_error_message(void);

// The runtime.

// Starts it now and not on first use.
weft_status weft_start(void);
// Ends weft's threads and gives back its signals. The heap stays as it is, and the next use starts the runtime again.
// Fails, with WEFT_BUSY, unless all goroutines end within `patience`, and while there is a CPU profile or a C++
// DebugServer. No other thread may use weft meanwhile.
weft_status weft_stop(int64_t patience);

weft_status weft_set_max_procs(int procs);
weft_status weft_set_stack_size(size_t bytes);
weft_status weft_set_gc_percent(int percent);
weft_status weft_set_memory_limit(size_t bytes);

// Goroutines.

typedef void (*weft_function)(void* argument);

// Calls `function` in a new goroutine, which keeps `argument` alive if that is managed.
weft_status weft_go(weft_function function, void* argument);
weft_status weft_go_with_stack(weft_function function, void* argument, size_t stack_bytes);
// The same, and waits for it.
weft_status weft_run(weft_function function, void* argument);
// Calls `function`, which may wait in the kernel, as a plain thread and in a scope of its own. errno is as it left it.
weft_status weft_blocking(weft_function function, void* argument);

void weft_yield(void);
// A safe point, for a long loop that neither allocates nor blocks. It spares the loop being stopped by a signal.
void weft_poll(void);
weft_status weft_sleep(int64_t duration);
// By the monotonic clock.
int64_t weft_now(void);
// 0 on a plain thread.
uint64_t weft_goroutine_id(void);
size_t weft_num_goroutine(void);

// libc's errno would stay behind when a goroutine changes threads.
int* weft_errno_location(void);
#undef errno
#define errno (*weft_errno_location())

// Allocation. Memory comes zeroed, never moves, and is aligned for any standard type of its size.

// Each word that points into an object keeps that alive. A pointer may have a tag in its top 16 bits, and in its low
// bits as long as it stays inside the object.
WEFT_INLINE void* weft_alloc(size_t bytes);
// For memory with no managed pointers in it, which is never scanned.
WEFT_INLINE void* weft_alloc_data(size_t bytes);
// As weft_alloc(). Once the object is dead, `finalize` gets it, once, in a goroutine of the runtime's.
void* weft_alloc_finalized(size_t bytes, weft_function finalize);

typedef struct weft_tracer weft_tracer;

// Says where the pointers are. It must never change or go away.
typedef struct weft_type {
  const char* name;   // for the heap profile
  size_t size;        // of one element
  uint64_t pointers;  // WEFT_POINTER()s or-ed together. All words past the 64th count as pointers.
  // If not NULL, it stands in for `pointers`, and calls weft_trace() with each pointer that it decodes from `element`.
  // It runs on any thread, perhaps in a signal handler, while the program writes the element, which may also be all
  // zero or dead. So it reads only the element and constants, never loops on or follows what it reads, and calls
  // nothing else. A wrong pointer does no harm.
  void (*trace)(const void* element, weft_tracer* tracer);
} weft_type;

#define WEFT_POINTER(type, field) \
  (offsetof(type, field) < 512 ? UINT64_C(1) << (offsetof(type, field) / 8 % 64) : UINT64_C(0))

// An array of `count` elements.
WEFT_INLINE void* weft_alloc_typed(const weft_type* type, size_t count);
void weft_trace(weft_tracer* tracer, const void* target);

// The write barrier. Whatever may overwrite a managed pointer goes through it, unless that is on the caller's own
// stack. The place must be in scanned memory or on a goroutine's stack: anywhere else is fatal, since no pointer is
// seen there.

// `*(void**)slot = value`, where `value` may be any word.
WEFT_INLINE void weft_store(void* slot, const void* value);
// As memmove.
void weft_copy(void* to, const void* from, size_t bytes);
// Copies a value that only a trace callback can read. The targets are what the old and new values decode to, or NULL.
void weft_store_encoded(void* slot, const void* value, size_t bytes, const void* old_target, const void* new_target);
// Returns `target`, which has been decoded from a value in `holder`, in a form that keeps it alive on a stack.
WEFT_INLINE void* weft_decoded(const void* holder, void* target);

// Keeping objects alive.

// A pointer that the collector sees, wherever the weft_root* is kept.
typedef struct weft_root weft_root;

weft_root* weft_root_new(void* object);
void* weft_root_get(const weft_root* root);
void weft_root_set(weft_root* root, void* object);
void weft_root_free(weft_root* root);

// All that a plain thread allocates, receives or gets from a weak reference stays alive until it closes a scope that
// was open at the time, or ends. weft_hold() adds an object that is alive now. In a goroutine these do nothing.
size_t weft_scope_open(void);
void weft_scope_close(size_t scope);
weft_status weft_hold(void* object);

// A managed object that refers to another without keeping it alive.
typedef struct weft_weak weft_weak;

weft_weak* weft_weak_new(void* object);
// NULL once a collection has found the object dead, which is before its finalizer runs.
void* weft_weak_get(weft_weak* weak);

// Runs a full cycle and the finalizers that it finds due.
weft_status weft_collect(void);

// Channels. A weft_chan is a managed object, and NULL is the nil channel. Values are copied, and are scanned as
// weft_alloc()'s memory is.

typedef struct weft_chan weft_chan;

#define WEFT_MAX_VALUE_SIZE 64
#define WEFT_FOREVER INT64_MAX

weft_chan* weft_chan_new(size_t value_size, size_t capacity);
// A buffered channel for an event loop. `*descriptor` is readable whenever a receive would not block, and stays so
// until one with a timeout returns WEFT_TIMEOUT. It is only for polling, and is closed when the channel has been
// collected.
weft_chan* weft_chan_new_pollable(size_t value_size, size_t capacity, int* descriptor);
// The same channel, with the right only to send and close, or only to receive. These let more leaks be proven.
weft_chan* weft_chan_sender(weft_chan* chan);
weft_chan* weft_chan_receiver(weft_chan* chan);
// Delivers weft_now(), as an int64_t, once `duration` has passed.
weft_chan* weft_after(int64_t duration);

weft_status weft_send(weft_chan* chan, const void* value);
// `value` may be NULL. It is zeroed if the result is WEFT_CLOSED.
weft_status weft_recv(weft_chan* chan, void* value);
weft_status weft_close(weft_chan* chan);
size_t weft_chan_size(const weft_chan* chan);
size_t weft_chan_capacity(const weft_chan* chan);

typedef struct weft_case {
  weft_chan* chan;
  void* value;
  bool is_send;
} weft_case;

// Carries out one of the cases that are ready, chosen uniformly, and returns what weft_send() or weft_recv() would.
// It waits for `timeout`, which may be WEFT_FOREVER, and not at all for 0 or less. `*chosen`, unless that is NULL, gets
// the case's index, or `count` for none.
weft_status weft_select(const weft_case* cases, size_t count, int64_t timeout, size_t* chosen);

// Contexts. A weft_context is a managed object, and NULL is the background, which is never done and has no values.

typedef struct weft_context weft_context;

// A child that is done when its parent is, when it is cancelled, or after `timeout` unless that is WEFT_FOREVER.
weft_context* weft_context_new(const weft_context* parent, int64_t timeout);
// For one from weft_context_new(). Its descendants are done too before this returns. Only the first call counts.
weft_status weft_context_cancel(weft_context* context);
// A channel of empty values, only for receiving, that is closed once the context is done. It is nil if that cannot be.
weft_chan* weft_context_done(const weft_context* context);
// WEFT_OK until it is done, and from then on WEFT_CANCELED or WEFT_TIMEOUT.
weft_status weft_context_status(const weft_context* context);
// A child that is done when its parent is, and keeps `value` alive. `key` is the address of a global.
weft_context* weft_context_with_value(const weft_context* parent, const void* key, void* value);
// The innermost value under `key`, or NULL.
void* weft_context_value(const weft_context* context, const void* key);

// Synchronisation. Each of these may live anywhere and needs no destroying. All but the semaphore are ready when
// zeroed.

typedef struct weft_mutex {
  uint64_t opaque;
} weft_mutex;
typedef struct weft_rw_mutex {
  uint64_t opaque[3];
} weft_rw_mutex;
typedef struct weft_cond {
  uint64_t opaque;
} weft_cond;
typedef struct weft_wait_group {
  uint64_t opaque;
} weft_wait_group;
typedef struct weft_once {
  uint64_t opaque;
} weft_once;
typedef struct weft_semaphore {
  uint64_t opaque[2];
} weft_semaphore;

weft_status weft_mutex_lock(weft_mutex* mutex);
bool weft_mutex_try_lock(weft_mutex* mutex);
weft_status weft_mutex_unlock(weft_mutex* mutex);

weft_status weft_rw_mutex_lock(weft_rw_mutex* mutex);
weft_status weft_rw_mutex_unlock(weft_rw_mutex* mutex);
weft_status weft_rw_mutex_lock_shared(weft_rw_mutex* mutex);
weft_status weft_rw_mutex_unlock_shared(weft_rw_mutex* mutex);

weft_status weft_cond_wait(weft_cond* cond, weft_mutex* mutex);
weft_status weft_cond_notify_one(weft_cond* cond);
weft_status weft_cond_notify_all(weft_cond* cond);

weft_status weft_wait_group_add(weft_wait_group* group, int delta);
weft_status weft_wait_group_done(weft_wait_group* group);
weft_status weft_wait_group_wait(weft_wait_group* group);

weft_status weft_once_call(weft_once* once, weft_function function, void* argument);

// Shares out `size` units, first come, first served.
weft_status weft_semaphore_init(weft_semaphore* semaphore, size_t size);
// Returns the context's status, with nothing acquired, if that is done first or already. It may be NULL.
weft_status weft_semaphore_acquire(weft_semaphore* semaphore, const weft_context* context, size_t units);
bool weft_semaphore_try_acquire(weft_semaphore* semaphore, size_t units);
weft_status weft_semaphore_release(weft_semaphore* semaphore, size_t units);

// A guest language's frames. While a goroutine has any, leak reports and profiles show them in place of its C stack.

// A place in a script, or 0 on failure. Sites last for ever, and equal arguments give the same one.
typedef uintptr_t weft_site;
weft_site weft_site_of(const char* function, const char* file, int line);

typedef struct weft_frame {
  volatile weft_site site;  // The guest keeps this up to date.
  const struct weft_frame* caller;
} weft_frame;

// `frame` must stay where it is until it has been left. Leaving one leaves those inside it too, as after a longjmp.
void weft_frame_enter(weft_frame* frame, weft_site site);
void weft_frame_leave(const weft_frame* frame);

// Diagnostics.

// The caller frees `data` with weft_bytes_free(). A zero follows it.
typedef struct weft_bytes {
  char* data;
  size_t size;
} weft_bytes;

void weft_bytes_free(weft_bytes* bytes);

typedef enum weft_leak_format {  // NOLINT(readability-identifier-naming): C's style
  WEFT_LEAKS_TEXT,
  WEFT_LEAKS_COLOUR_TEXT,
  WEFT_LEAKS_JSON,
  WEFT_LEAKS_PPROF,
  WEFT_LEAKS_GRAPHVIZ,
} weft_leak_format;

typedef struct weft_leaks {
  size_t leaked;    // goroutines proven stuck for good
  size_t suspects;  // those that look it, without proof
  weft_bytes report;
} weft_leaks;

// Reports on the whole process. A goroutine that has been blocked for `suspect_after` is at least a suspect.
weft_status weft_find_leaks(int64_t suspect_after, weft_leak_format format, weft_leaks* leaks);
// Runs `function` in a goroutine, and reports on it and its descendants. Those that are not proven leaks get `patience`
// to finish.
weft_status weft_check_leaks(weft_function function, void* argument, int64_t patience, weft_leak_format format,
                             weft_leaks* leaks);

typedef struct weft_label {
  const char* key;
  const char* value;
} weft_label;

// Calls `function` with copies of `labels` added to the caller's, for profiles and leak reports to show. Goroutines
// that it starts keep them for life.
weft_status weft_with_labels(const weft_label* labels, size_t count, weft_function function, void* argument);

// A scalar metric, under its name in Go's runtime/metrics.
weft_status weft_metric(const char* name, double* value);
// The profile that Go calls `name`: for pprof if `debug` is 0, and otherwise as text.
weft_status weft_profile(const char* name, int debug, weft_bytes* profile);
weft_status weft_set_mem_profile_rate(int64_t bytes);
weft_status weft_set_block_profile_rate(int64_t rate);
weft_status weft_set_mutex_profile_fraction(int fraction);
// Samples CPU time while `function` runs, on the caller's own stack.
weft_status weft_cpu_profile(weft_function function, void* argument, int hertz, weft_bytes* profile);

#ifdef __cplusplus
}
#endif

#include <weft/capi/fast_paths.h>
