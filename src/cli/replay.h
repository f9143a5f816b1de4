/* The receiver behind `weir send`. It keeps a fixed number of requests in flight, as an SDK does.
 * Its `config` is a pointer to a weir_replay, and it runs on one core. */
#pragma once

#include "engine/node.h"
#include "pdata/record_file.h"

typedef struct weir_replay {
    const char *path; /* Either a file, */
    weir_record_options file;
    size_t passes;
    bool generates; /* or generated requests. */
    weir_signal signal;
    size_t requests, items, seed;

    size_t in_flight;
    uint64_t timeout_ns;
    bool retries;
    void (*on_finished)(void *context); /* Called on the core. */
    void *context;

    weir_counter sent, sent_records, acked, acked_records, nacked, retried;
    atomic_bool finished;
    weir_status status; /* Once it has finished: whether its input could be read to the end. */
    weir_error err;
} weir_replay;

extern const weir_node_type weir_replay_receiver;
