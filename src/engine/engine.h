/* The running engine: a thread for each core, and the generations of configuration that they run.
 * One thread, its owner, makes all of these calls. */
#pragma once

#include "engine/thread.h"

typedef struct weir_engine {
    weir_blueprint *current; /* NULL before the first apply, and once shutdown has begun. */
    weir_link retiring;      /* Blueprints that are draining. */
    weir_link threads;       /* A reload to fewer cores leaves some of them idle. */
    size_t core_count;       /* Those that the latest configuration uses. */
    size_t budget_bytes;     /* Of all cores together; 0 for none. */

    weir_link shares;
    weir_listeners listeners;
    void (*on_retired)(void *context);
    void *context;
} weir_engine;

/* `on_retired` is called, on any thread, when it is time to call weir_engine_reap. The engine must
 * not move. */
void weir_engine_init(weir_engine *engine, void (*on_retired)(void *context), void *context);

/* Takes a bound blueprint and starts it; then the one before it drains. On failure that one goes
 * on running. */
WEIR_NODISCARD weir_status weir_engine_apply(weir_engine *engine, weir_blueprint *blueprint,
                                             weir_error *err);
/* Begins shutdown: what is in flight, in any generation, gets at most the configured time, and the
 * rest is nacked. */
void weir_engine_drain(weir_engine *engine);
/* Frees the generations that have drained. True if none is left, running or draining. */
bool weir_engine_reap(weir_engine *engine);
/* Ends the threads, once weir_engine_reap has returned true. */
void weir_engine_finish(weir_engine *engine);
