/* A core in the real world: a thread with a libuv loop, the system's clocks and a pool. */
#pragma once

#include "engine/core.h"
#include "engine/listeners.h"
#include "engine/workers.h"

#include <uv.h>

typedef struct weir_thread {
    _Alignas(WEIR_CORE_APART_BYTES) weir_core core;
    weir_host host;
    weir_pool pool;
    weir_workers workers;
    weir_listeners *listeners;
    weir_counter used_bytes; /* The pool's, as of the last turn, for other threads to read. */

    pthread_t id;
    uv_loop_t loop;
    uv_async_t doorbell;
    uv_prepare_t before_poll;
    uv_check_t after_poll;
    uv_timer_t alarm;
    uint64_t alarm_due_ns;
    weir_task quit;
    weir_link link; /* These two are for its owner. */
    bool pinned;
} weir_thread;

/* Starts a thread with no graphs. Reach it through weir_core_post. */
WEIR_NODISCARD weir_status weir_thread_start(unsigned cpu, weir_listeners *listeners,
                                             weir_thread **out, weir_error *err);
/* Ends and frees a thread whose graphs have all finished. */
void weir_thread_join(weir_thread *thread);

/* Runs `call` on the thread, and waits for it to return. */
void weir_thread_call(weir_thread *thread, void (*call)(weir_thread *thread, void *context),
                      void *context);
