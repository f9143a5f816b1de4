/* Runs a configuration with nothing connected to it, for `weir test`.
 *
 * The processors are real, and run on one core under a clock that jumps to the next timer. Whatever
 * would touch the world has a stand-in: receivers do not listen, exporters ack at once, and the
 * disk buffer and debug pass everything on. */
#pragma once

#include "engine/core.h"
#include "engine/tap.h"

/* Zero it, and then set the first two members. It must not move. */
typedef struct weir_rehearsal {
    weir_tap tap;
    uint64_t start_unix_ns; /* The wall clock at the start of each run. */

    weir_pool pool; /* For the batches too. */
    weir_arena types;
    weir_blueprint *blueprint;
    weir_host host;
    weir_core core;
    uint64_t now_ns;
} weir_rehearsal;

WEIR_NODISCARD weir_status weir_rehearsal_load(weir_rehearsal *rehearsal, const char *source,
                                               weir_error *err);
/* Starts every node afresh, gives a receiver each borrowed batch that is not NULL, and shuts down,
 * so that what nodes hold back comes out. `*outcome` is what the sender would hear. */
WEIR_NODISCARD weir_status weir_rehearsal_run(weir_rehearsal *rehearsal,
                                              const weir_component *receiver,
                                              weir_batch *const batches[WEIR_SIGNAL_COUNT],
                                              weir_outcome *outcome, weir_error *err);
/* Also after a failed load. */
void weir_rehearsal_finish(weir_rehearsal *rehearsal);
