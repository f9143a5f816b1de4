/* The probes and the status, in df_engine's shapes.
 *
 * A request starts a roll call: each core is sent a task, and the answer goes out when all have run
 * theirs, or when one has left it unread for so long that it counts as stuck. So a core is judged
 * by whether its loop turns, whatever its destinations do, and nothing runs between requests. */
#pragma once

#include "engine/engine.h"
#include "net/http_server.h"

typedef enum weir_health_question {
    WEIR_HEALTH_LIVE,
    WEIR_HEALTH_READY,
    WEIR_HEALTH_STATUS,
} weir_health_question;

typedef struct weir_health {
    const weir_engine *engine;
    weir_pool *pool;
    weir_link cores;
    weir_link askers;
    uv_async_t answered;
    uv_timer_t overdue;
} weir_health;

/* It must not move. */
void weir_health_init(weir_health *health, uv_loop_t *loop, const weir_engine *engine,
                      weir_pool *pool);
/* Answers or accepts the request. */
void weir_health_serve(weir_health *health, weir_health_question question,
                       weir_http_request *request);
/* Answers those who still wait, once the engine has no generation left. */
void weir_health_stop(weir_health *health);
/* After the cores have ended. The loop must then run once more. */
void weir_health_finish(weir_health *health);
