/* The tap route: an endless answer that carries a sample of the records at one node.
 *
 * A session has a listener on each core, which turns a few records into text and leaves that in the
 * session's buffer for this thread to send. A core never waits for the client: what is over the
 * rate, the buffer or the listener's share of the core's time is left out. Listeners know their
 * node by name, so they carry on across a reload. */
#pragma once

#include "engine/engine.h"
#include "net/http_server.h"

typedef struct weir_taps {
    const weir_engine *engine;
    weir_pool *pool;
    weir_link sessions;
    size_t session_count;
    uv_async_t news;
} weir_taps;

/* It must not move. */
void weir_taps_init(weir_taps *taps, uv_loop_t *loop, const weir_engine *engine, weir_pool *pool);
/* Answers or accepts the request. */
void weir_taps_serve(weir_taps *taps, weir_http_request *request);
/* Ends the sessions whose node or port has gone, and extends the others to any new cores. */
void weir_taps_follow_reload(weir_taps *taps);
void weir_taps_end_all(weir_taps *taps);
/* After all sessions and then the cores have ended. The loop must then run once more. */
void weir_taps_finish(weir_taps *taps);
