/* libweir: weir's pipelines, queries and sketches, inside another program.
 *
 * Errors. A call that can fail returns a status and writes the cause to `err`, which may be NULL.
 * It then sets `*out` to NULL, or to zeros.
 * Ownership. Arguments are borrowed for the call, unless it says otherwise. The caller owns what it
 * gets in `*out`. Every `destroy`, `release` and `unref` accepts NULL.
 * Threads. A pool, and everything that was made on it, is for one thread at a time. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <weir/arrow.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Such as "0.1.0". */
const char *libweir_version(void);

typedef enum libweir_status {
    LIBWEIR_OK,
    LIBWEIR_INVALID,     /* The input is at fault, and would fail again. */
    LIBWEIR_TOO_LARGE,   /* The input passes a limit; a smaller part of it might not. */
    LIBWEIR_NO_MEMORY,   /* An allocation failed. */
    LIBWEIR_FULL,        /* There is no room now. */
    LIBWEIR_UNAVAILABLE, /* The system or a peer failed. */
} libweir_status;

typedef struct libweir_error {
    char message[1024];
} libweir_error;

/* ---- Memory ---- */

typedef struct libweir_pool libweir_pool;

/* NULL if memory ran out. */
libweir_pool *libweir_pool_create(void);
/* LIBWEIR_INVALID, and the pool stays, while something that was made on it exists. */
libweir_status libweir_pool_destroy(libweir_pool *pool, libweir_error *err);

/* Bytes on a pool, with no terminator. */
typedef struct libweir_bytes {
    const char *data;
    size_t size;
    void *owner;
} libweir_bytes;

void libweir_bytes_release(libweir_bytes *bytes);

/* ---- Batches: one signal's records, immutable and counted ---- */

typedef struct libweir_batch libweir_batch;

typedef enum libweir_signal { LIBWEIR_LOGS, LIBWEIR_TRACES, LIBWEIR_METRICS } libweir_signal;
typedef enum libweir_format { LIBWEIR_PROTOBUF, LIBWEIR_JSON } libweir_format;

/* One OTLP Export request. */
typedef struct libweir_request {
    libweir_signal signal;
    libweir_format format;
    const void *data;
    size_t size;
} libweir_request;

/* Checks and copies the request. */
libweir_status libweir_batch_from_otlp(libweir_pool *pool, const libweir_request *request,
                                       libweir_batch **out, libweir_error *err);
/* The batch as an Export request, on the batch's pool. */
libweir_status libweir_batch_to_otlp(libweir_batch *batch, libweir_format format,
                                     libweir_bytes *out, libweir_error *err);
libweir_signal libweir_batch_signal(const libweir_batch *batch);
/* Its log records, spans or metrics. */
size_t libweir_batch_records(const libweir_batch *batch);
libweir_batch *libweir_batch_ref(libweir_batch *batch);
void libweir_batch_unref(libweir_batch *batch);

typedef struct libweir_table {
    const char *name; /* Its OTAP payload type, such as "LOG_ATTRS". Static. */
    struct ArrowSchema schema;
    struct ArrowArray array; /* A struct array with a child for each column. */
} libweir_table;

enum { LIBWEIR_MAX_TABLES = 32 };

/* Exports the OTAP tables that have rows, the root first. Ids are row numbers, and columns that
 * are all null are left out. The tables are on the batch's pool and may outlive the batch. The
 * caller releases each schema and array. Past 65,535 records it is LIBWEIR_TOO_LARGE. */
libweir_status libweir_batch_to_arrow(libweir_batch *batch, libweir_table out[LIBWEIR_MAX_TABLES],
                                      size_t *count, libweir_error *err);

/* ---- Queries in OPL ---- */

typedef struct libweir_query libweir_query;

typedef struct libweir_output {
    const char *port; /* NULL for the default port. */
    libweir_batch *batch;
} libweir_output;

/* Is called once, after a whole run has succeeded, with at most one output for each port; with
 * none if every record was dropped. It borrows them, and its status is the run's. */
typedef libweir_status libweir_router(void *context, const libweir_output *outputs, size_t count,
                                      libweir_error *err);

/* `ports` lists the names that route_to and copy_to may use, and ends with NULL; if it is NULL
 * itself, they may use any. An error gives the line and column. */
libweir_status libweir_query_compile(libweir_pool *pool, const char *text, const char *const *ports,
                                     libweir_query **out, libweir_error *err);
/* The batch must be on the query's pool. */
libweir_status libweir_query_run(libweir_query *query, libweir_batch *batch, libweir_router *router,
                                 void *context, libweir_error *err);
void libweir_query_destroy(libweir_query *query);

/* ---- Sketches ---- */

typedef struct libweir_sketch libweir_sketch;

typedef enum libweir_sketch_type {
    LIBWEIR_DDSKETCH, /* These two take numbers, and estimate quantiles. */
    LIBWEIR_KLL,
    LIBWEIR_HLL,          /* Takes numbers or items, and estimates how many are distinct. */
    LIBWEIR_COUNT_SKETCH, /* These two take items, and estimate frequencies. */
    LIBWEIR_COUNT_MIN,
} libweir_sketch_type;

/* Each type reads only its own, and takes 0 for its default. */
typedef struct libweir_sketch_params {
    libweir_sketch_type type;
    double relative_accuracy; /* DDSketch. */
    uint32_t k;               /* KLL. */
    uint32_t precision;       /* HLL has 2^precision registers. */
    uint32_t width, depth;    /* The counting sketches. */
} libweir_sketch_params;

libweir_status libweir_sketch_create(libweir_pool *pool, const libweir_sketch_params *params,
                                     libweir_sketch **out, libweir_error *err);
void libweir_sketch_destroy(libweir_sketch *sketch);

/* Both are LIBWEIR_INVALID for a type that does not take them. HLL ignores the weight. */
libweir_status libweir_sketch_add_numbers(libweir_sketch *sketch, const double *values,
                                          size_t count, libweir_error *err);
libweir_status libweir_sketch_add_item(libweir_sketch *sketch, const void *item, size_t size,
                                       int64_t weight, libweir_error *err);
/* Adds all that `from` has seen, or nothing. Parameters must match; pools need not. */
libweir_status libweir_sketch_merge(libweir_sketch *into, const libweir_sketch *from,
                                    libweir_error *err);

/* Each is NaN for a type that does not estimate it. A quantile is also NaN if `q` is not from 0 to
 * 1, if the sketch is empty, or if memory ran out. */
double libweir_sketch_quantile(const libweir_sketch *sketch, double q);
double libweir_sketch_cardinality(const libweir_sketch *sketch);
double libweir_sketch_frequency(const libweir_sketch *sketch, const void *item, size_t size);

/* A sketch as a full protobuf frame of asap_sketchlib, and back. A DDSketch's frame has no room for
 * zeros and negative numbers, and leaves them out. A frame that is read must match `params`. */
libweir_status libweir_sketch_to_frame(const libweir_sketch *sketch, libweir_bytes *out,
                                       libweir_error *err);
libweir_status libweir_sketch_from_frame(libweir_pool *pool, const libweir_sketch_params *params,
                                         const void *frame, size_t size, libweir_sketch **out,
                                         libweir_error *err);

/* ---- Outcomes ---- */

typedef enum libweir_verdict {
    LIBWEIR_RETRYABLE, /* Not delivered, and sending it again may work. */
    LIBWEIR_PERMANENT, /* The data is at fault. A refused key or a wrong address is not this. */
    LIBWEIR_PARTIAL,   /* Some items were rejected for good, and the rest delivered. */
    LIBWEIR_ACK,       /* Delivered to every destination, or dropped on purpose. */
} libweir_verdict;

/* A zeroed outcome is a retryable nack. */
typedef struct libweir_outcome {
    libweir_verdict verdict;
    char reason[256];
    uint64_t rejected;       /* LIBWEIR_PARTIAL: how many log records, spans or data points. */
    uint64_t retry_after_ms; /* LIBWEIR_RETRYABLE: the least wait that was asked for. */
} libweir_outcome;

/* ---- Nodes of your own ----
 *
 * Each core has its own node for each use of a type. The callbacks run on that core's thread, and
 * hold up the whole core while they do. Calls on a node, its pool and its messages are made only
 * from its callbacks, except for libweir_node_wake. None of them runs a callback itself. */

typedef struct libweir_node libweir_node;
/* A batch that its senders are waiting to hear about. */
typedef struct libweir_message libweir_message;

enum {
    LIBWEIR_MAX_KEYS = 32,
    LIBWEIR_MAX_HELD = 1024, /* A node that holds this many messages is given no more for now. */
};

/* Only `urn` is needed, and `receive` in a processor or an exporter. */
typedef struct libweir_node_type {
    const char *urn;         /* urn:NAMESPACE:KIND:NAME; KIND is receiver, processor or exporter. */
    const char *const *keys; /* What its `config` may set, each to one value. Ends with NULL. */
    void *context;           /* Every node's `state`, unless its `start` replaces that. */

    /* A failure fails the start or the reload. */
    libweir_status (*start)(libweir_node *node, void **state, libweir_error *err);
    /* The node owns the message until it settles or forwards it, now or in a later callback. */
    void (*receive)(libweir_node *node, void *state, libweir_message *message);
    /* Answers libweir_node_wake. */
    void (*wake)(libweir_node *node, void *state);
    /* A stop or a reload has begun: hold no data back from now on. */
    void (*drain)(libweir_node *node, void *state);
    /* The last call, unless `start` failed. It frees what the node made on its pool. Messages that
     * the node still holds afterwards are nacked as retryable, and freed. */
    void (*stop)(libweir_node *node, void *state);
} libweir_node_type;

/* The core's pool, which the engine owns. */
libweir_pool *libweir_node_pool(const libweir_node *node);
/* The value of one of the type's keys, or NULL if it is not set. It lasts as long as the node. */
const char *libweir_node_setting(const libweir_node *node, const char *key);
/* Has `wake` called, once for any number of calls. Safe on any thread until `stop` returns. */
void libweir_node_wake(libweir_node *node);

typedef void libweir_answer(void *context, const libweir_outcome *outcome);

/* For a receiver: sends on a batch from its pool. After LIBWEIR_OK, `answer` is called once, on the
 * core and before `stop`: with the outcome, or with a retryable nack after `timeout_ms`. It is
 * LIBWEIR_FULL while the pipeline has no room, and LIBWEIR_UNAVAILABLE once it drains. */
libweir_status libweir_node_submit(libweir_node *node, libweir_batch *batch, uint32_t timeout_ms,
                                   libweir_answer *answer, void *context, libweir_error *err);

/* Borrowed from the message. */
libweir_batch *libweir_message_batch(const libweir_message *message);
/* Takes the message, and tells its senders the outcome. */
void libweir_message_settle(libweir_message *message, const libweir_outcome *outcome);
/* Takes the message, and sends batches from the node's pool in its place. Its senders hear an ack
 * once all of those have one, which with no outputs is at once. */
void libweir_message_forward(libweir_message *message, const libweir_output *outputs, size_t count);

/* ---- The engine ----
 *
 * It runs a thread for each core, handles no signals and logs to standard error. These calls are
 * never made from a node's callback, and all but libweir_engine_send by one thread at a time. */

typedef struct libweir_engine libweir_engine;

typedef struct libweir_engine_options {
    /* They are copied, but their strings must outlive the engine. */
    const libweir_node_type *types;
    size_t type_count;
    size_t cores; /* As --num-cores, except that 0 leaves it to the configuration. */
} libweir_engine_options;

/* Starts a configuration, given as for `weir -c`: a path, env:VARIABLE or yaml:TEXT. `options` may
 * be NULL. */
libweir_status libweir_engine_start(const char *config, const libweir_engine_options *options,
                                    libweir_engine **out, libweir_error *err);
/* Starts another, and waits for the one before to drain. After a failure that one still runs. */
libweir_status libweir_engine_reload(libweir_engine *engine, const char *config,
                                     libweir_error *err);
/* Gives a request to a node of the type receiver:embedded, and waits for the outcome. `receiver` is
 * its id, or GROUP/PIPELINE/ID, which it must be if several have that id. Any number of threads may
 * call this, also during a reload or a stop. */
libweir_outcome libweir_engine_send(libweir_engine *engine, const char *receiver,
                                    const libweir_request *request, uint32_t timeout_ms);
/* Waits for what is in flight, up to the configuration's drain_timeout, and nacks the rest. */
void libweir_engine_stop(libweir_engine *engine);
/* Stops the engine if it runs, and frees it. Every libweir_engine_send must have returned. */
void libweir_engine_destroy(libweir_engine *engine);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
