/* What a node counts. Only the node's core writes its counters, so adding takes no lock and no
 * atomic instruction; any thread may read them. */
#pragma once

#include "engine/outcome.h"
#include "pdata/fields.h"

#include <stdatomic.h>

/* What one core writes for each message is kept this far from what the others use: two cache lines,
 * since processors fetch them in pairs. */
enum { WEIR_CORE_APART_BYTES = 128 };

typedef _Atomic uint64_t weir_counter;

static inline uint64_t weir_counter_read(const weir_counter *counter)
{
    return atomic_load_explicit(counter, memory_order_relaxed);
}

static inline void weir_counter_set(weir_counter *counter, uint64_t value)
{
    atomic_store_explicit(counter, value, memory_order_relaxed);
}

static inline void weir_counter_add(weir_counter *counter, uint64_t amount)
{
    weir_counter_set(counter, weir_counter_read(counter) + amount);
}

/* A node's records, for each signal: received + created = delivered + filtered + absorbed +
 * refused + those that it holds. */
typedef enum weir_tally {
    WEIR_RECEIVED,
    WEIR_CREATED,   /* Copies, resends and summaries. */
    WEIR_DELIVERED, /* Sent to a port, or confirmed by a destination. */
    WEIR_FILTERED,  /* Dropped because the configuration says so. */
    WEIR_ABSORBED,  /* Taken into a summary or onto disk. */
    WEIR_REFUSED,
    WEIR_TALLY_COUNT,
} weir_tally;

/* Bucket i counts times up to 100 microseconds times 4^i; the last has no bound. */
enum { WEIR_LATENCY_BUCKETS = 11, WEIR_FIRST_LATENCY_BOUND_NS = 100000, WEIR_LATENCY_GROWTH = 4 };

/* One signal's traffic through one port. Outcomes count batches. */
typedef struct weir_flow {
    weir_counter batches, records, bytes;
    weir_counter acks, partials;
    weir_counter nacks[WEIR_CAUSE_COUNT];
    weir_counter latency[WEIR_LATENCY_BUCKETS]; /* Of acks. */
    weir_counter latency_sum_ns;
} weir_flow;

/* These two are differences of counters that were read one after another, so while a core is at
 * work they can be off by the batches that moved meanwhile. */
uint64_t weir_flow_in_flight(const weir_flow *flow);
uint64_t weir_tally_held(const weir_counter tally[WEIR_TALLY_COUNT]);

const char *weir_tally_name(weir_tally tally);

void weir_flow_settled(weir_flow *flow, const weir_outcome *outcome, uint64_t elapsed_ns);
