/* The threads that do one core's blocking work. A job never waits for another: if no worker is
 * free, one more starts. With a fixed number, a few writes to a pipe that nobody reads would stop
 * every disk buffer and name lookup in the process. A node has few jobs, and each is out once at a
 * time, which bounds the threads. They inherit the core's signal mask and CPUs. */
#pragma once

#include "engine/core.h"

typedef struct weir_workers {
    weir_core *core;
    weir_link threads; /* Only the core uses this list. */
    atomic_int spare;  /* Idle workers less waiting jobs. Only the core lowers it. */

    pthread_mutex_t lock;
    pthread_cond_t changed;
    weir_link waiting;
    bool ending;
} weir_workers;

/* They must not move. */
void weir_workers_init(weir_workers *workers, weir_core *core);
/* On the core: has the job's work done, and then calls weir_job_finished from the mailbox. */
void weir_workers_run(weir_workers *workers, weir_job *job);
/* Ends the threads, once every job has finished. */
void weir_workers_finish(weir_workers *workers);
