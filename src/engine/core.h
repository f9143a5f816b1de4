/* A core: the graphs that one thread runs, with their timers and the mailbox by which other threads
 * reach them. It does no I/O; its host calls weir_core_turn whenever there may be work. */
#pragma once

#include "base/task.h"
#include "engine/blueprint.h"
#include "engine/graph.h"

typedef struct weir_core weir_core;

struct weir_core {
    weir_host *host;
    weir_timers timers;
    weir_link graphs;

    /* Optional. Called on the core when a blueprint's last graph, on any core, has gone. */
    void (*on_retired)(void *context);
    void *context;

    pthread_mutex_t mailbox_lock;
    weir_link mailbox;
    atomic_bool has_mail;
};

/* A core must not move. */
void weir_core_init(weir_core *core, weir_host *host);

/* Has the core run the task. Any thread may call this one. */
void weir_core_post(weir_core *core, weir_task *task);

/* Starts the blueprint's pipelines that have the host's CPU. After a failure, drain it. */
WEIR_NODISCARD weir_status weir_core_start(weir_core *core, weir_blueprint *blueprint,
                                           weir_error *err);
void weir_core_drain(weir_core *core, const weir_blueprint *blueprint, uint64_t timeout_ns);

/* Does all that can be done now, and says whether there was anything. The next turn is due at
 * weir_timers_next, if nothing happens sooner. */
bool weir_core_turn(weir_core *core);
