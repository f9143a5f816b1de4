/* The real engine and nodes in a simulated world: a fake clock, a fake disk, and cores that take
 * turns on one thread. The same seed and calls give the same run.
 *
 * A pipeline is written as its `nodes`, `connections` and `extensions`. Beside the built-in types
 * it can use `receiver:sim`, which the test sends through, and `exporter:sim`, which holds what it
 * is given until the test answers it. Every call runs the cores until nothing more can happen at
 * the present time, and fails the test if something is wrong. */
#pragma once

#include "engine/core.h"
#include "unit/store/fake_disk.h"

enum { SIM_MAX_CORES = 4 };

#define MS(count) ((count) * WEIR_MILLISECOND_NS)
#define SECONDS(count) ((count) * WEIR_SECOND_NS)
#define SIM_EPOCH_NS SECONDS(1800000000) /* The wall clock at the start: a whole hour. */

typedef struct sim sim;

/* A sender's request. It lasts until the simulation is finished. */
typedef struct sim_request {
    bool answered;
    weir_outcome outcome;
    weir_waiter waiter;
    sim *sim;
    struct sim_request *older;
} sim_request;

/* What an `exporter:sim` holds. */
typedef struct sim_parcel {
    weir_node *node;
    weir_message message;
    weir_link link;
} sim_parcel;

typedef struct sim_core {
    weir_core core;
    weir_host host;
    weir_pool pool;
    sim *sim;
} sim_core;

/* The first fields may be set at any time. */
struct sim {
    uint64_t job_ns;        /* A job takes up to twice this long. With 0 it is done at once. */
    double alloc_fail_rate; /* The chance that an allocation by the engine or a node fails. */
    /* If set, it is shown each parcel on arrival, and may answer it with sim_settle. */
    void (*on_parcel)(sim *s, sim_parcel *parcel);
    void (*on_answer)(sim *s, sim_request *request);
    void *context;

    uint64_t now_ns;
    weir_random random;
    fake_disk *disk;
    sim_core cores[SIM_MAX_CORES];
    size_t core_count;
    weir_blueprint *current;
    weir_link retiring, shares, parcels;
    weir_timers jobs;
    sim_request *requests;
    uint64_t generation, receiver_wakes;
    bool inside;
};

sim *sim_create(uint64_t seed);
/* Starts the pipeline. If one is running this is a reload, and that one drains. */
WEIR_NODISCARD weir_status sim_try_load(sim *s, size_t cores, const char *pipeline,
                                        weir_error *err);
void sim_load(sim *s, size_t cores, const char *pipeline);
/* The first two, with one core. */
sim *sim_start(const char *pipeline);
/* Returns the message with which loading fails. It lasts until the next call. */
const char *sim_load_error(const char *pipeline);

/* Begins shutdown, as SIGTERM does. It has ended once sim_is_stopped. */
void sim_drain(sim *s);
bool sim_is_stopped(const sim *s);
/* Cuts the power: unsynced writes may be lost, and waiting senders are answered as retryable. */
void sim_crash(sim *s);
/* Stops what is running at once, and frees everything. Fails if a ticket is still open, a request
 * went unanswered, a node's counters do not balance, or memory or a file handle has leaked. */
void sim_finish(sim *s);

void sim_advance(sim *s, uint64_t duration_ns);

typedef struct sim_sending {
    size_t core;
    const char *receiver; /* By default, the first. */
    uint64_t timeout_ns;  /* By default, none. */
    const char *token;
    const char *tenant; /* Captured as the header x-tenant. */
    const char *team;   /* For sim_send_logs: the resource attribute `team`. */
} sim_sending;

/* Takes `batch`, which is from the pool of that core. With no room, the answer is a nack. */
sim_request *sim_send(sim *s, weir_batch *batch, sim_sending how);
/* Sends `count` log records whose bodies are the integers from `first` on. A record's severity is
 * ERROR if its body is a multiple of 3, and otherwise INFO. */
sim_request *sim_send_logs(sim *s, int64_t first, uint32_t count, sim_sending how);

/* What the exporter with this id holds on all cores, oldest first. */
size_t sim_held(const sim *s, const char *exporter);
sim_parcel *sim_parcel_at(const sim *s, const char *exporter, size_t index);
/* Answers and frees a parcel. Only the second may be called from `on_parcel`. */
void sim_answer(sim *s, const char *exporter, size_t index, weir_verdict verdict);
void sim_settle(sim_parcel *parcel, const weir_outcome *outcome);

/* Stores the bodies of records from sim_send_logs, of which there are `batch->records`. */
void sim_bodies(sim *s, weir_batch *batch, int64_t *out);

/* Sums over the cores of the running pipeline. */
uint64_t sim_tally(const sim *s, const char *node, weir_tally tally);
uint64_t sim_metric(const sim *s, const char *node, const char *name);

#define assert_verdict(request, expected)                      \
    do {                                                       \
        const sim_request *request_ = (request);               \
        assert_true(request_->answered);                       \
        assert_int_equal(request_->outcome.verdict, expected); \
    } while (0)
