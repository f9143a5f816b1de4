/* A core's timers. They live inside their owners, so starting one cannot fail, and they read no
 * clock, so a test can run them on its own. */
#pragma once

#include "base/time.h"

typedef struct weir_timer weir_timer;
typedef void weir_timer_fn(weir_timer *timer); /* WEIR_CONTAINER_OF gives the owner. */

/* A zeroed timer is stopped. Stop a timer before freeing it. */
struct weir_timer {
    struct weir_timers *timers; /* NULL while stopped. */
    weir_timer_fn *fire;
    uint64_t due_ns;
    uint64_t serial;
    weir_timer *child, *next, *prev; /* `prev` is the parent, for a first child. */
};

/* Zeroed, it is empty. */
typedef struct weir_timers {
    weir_timer *earliest;
    uint64_t started;
} weir_timers;

/* Makes the timer fire once, at `due_ns`, in place of any earlier setting. */
void weir_timers_start(weir_timers *timers, weir_timer *timer, uint64_t due_ns,
                       weir_timer_fn *fire);
/* Does nothing if the timer is stopped. */
void weir_timer_stop(weir_timer *timer);

static inline bool weir_timer_is_running(const weir_timer *timer)
{
    return timer->timers != NULL;
}

/* When the next timer is due, or WEIR_NEVER. */
uint64_t weir_timers_next(const weir_timers *timers);
/* Fires what is due, earliest first and then in order of starting, and says whether any was. It
 * stops at a timer that this call's own callbacks started, so it always returns. */
bool weir_timers_run(weir_timers *timers, uint64_t now_ns);
