/* What everything in this folder shares on one event loop: a read buffer, the codecs, a queue of
 * deferred tasks, and alarms.
 *
 * Tasks run just before the loop waits again, and never inside another callback. That gives one
 * write per socket and turn, and a safe place to free an object that a callback has closed. */
#pragma once

#include "base/compress.h"
#include "base/list.h"
#include "base/random.h"
#include "base/task.h"
#include "base/time.h"
#include "net/options.h"

#include <uv.h>

/* Enough for the several messages that a busy sender has queued: fewer reads mean fewer TCP
 * acknowledgements, and each later step runs for several at once. A larger one gains nothing. */
enum { WEIR_READ_BUFFER_BYTES = 1024 * 1024 };

typedef struct weir_net {
    uv_loop_t *loop;
    weir_pool *pool;
    weir_codecs codecs;
    weir_random random;
    struct weir_gate *gate; /* While there are HTTP servers. */

    struct weir_net *next; /* Among those of this thread. */
    size_t users;
    weir_link tasks;
    uv_idle_t runner;
    char *read_buffer; /* Empty between reads, so it is outside the pool and its budget. */
} weir_net;

/* Returns the context of this loop and pool, made at first use, or NULL if memory ran out. */
WEIR_NODISCARD weir_net *weir_net_acquire(uv_loop_t *loop, weir_pool *pool);
/* The context lasts until it has no users and no tasks. */
void weir_net_release(weir_net *net);

/* The time at which this turn of the loop began. */
static inline uint64_t weir_net_now(const weir_net *net)
{
    return uv_now(net->loop) * WEIR_MILLISECOND_NS;
}

static inline uint64_t weir_net_after(const weir_net *net, uint64_t duration_ns)
{
    return weir_time_after(weir_net_now(net), duration_ns);
}

/* Replaces a setting that was left zero. */
#define WEIR_DEFAULT(setting, value) ((setting) = (setting) != 0 ? (setting) : (value))

/* Does nothing if the task is already queued. Removing its link cancels it. */
void weir_net_defer(weir_net *net, weir_task *task);

/* A timer for deadlines that mostly move later, or never come: it is only ever brought forward.
 * When it rings, its owner looks at what is really due, and asks for the next ring. */
typedef struct weir_alarm weir_alarm;

WEIR_NODISCARD weir_alarm *weir_alarm_create(weir_net *net, void (*ring)(void *), void *context);
/* Accepts NULL. */
void weir_alarm_destroy(weir_alarm *alarm);
/* Makes it ring no later than `time_ns`, though not within the same millisecond. */
void weir_alarm_ring_by(weir_alarm *alarm, uint64_t time_ns);

/* Moves every member of `from` to the new list `to`. Callbacks can change any list, so a list is
 * walked by taking it whole and popping from the copy. */
static inline void weir_list_take(weir_link *to, weir_link *from)
{
    weir_list_append(from, to);
    weir_list_remove(from);
    weir_list_init(from);
}
