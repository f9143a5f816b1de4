/* The ids that senders may still ask about, by partition. It takes no lock and does no I/O.
 *
 * One counter serves all partitions, so a partition is nothing but its ids: it comes with the first
 * and goes with the last, and no eviction can make an id come again. Those ids rise, so they are a
 * sorted array of one word each, with the state in the low bits. */
#pragma once

#include "base/list.h"
#include "base/map.h"
#include "nodes/common/acks.h"

/* JSON readers that use doubles are exact below this. */
#define WEIR_ACK_ID_LIMIT (UINT64_C(1) << 53)

typedef struct weir_ack_limits {
    size_t max_partitions;
    size_t max_ids_per_partition;
    size_t max_ids;
} weir_ack_limits;

typedef enum weir_ack_state {
    WEIR_ACK_GONE,
    WEIR_ACK_PENDING, /* Never evicted. */
    WEIR_ACK_SAVING,  /* Delivered, and treated as pending until that is on disk. */
    WEIR_ACK_DONE,
} weir_ack_state;

typedef struct weir_ack_losses {
    uint64_t evicted_ids, evicted_partitions, expired_ids;
    uint64_t failed_saves; /* The table's owner counts these. */
} weir_ack_losses;

typedef struct weir_ack_table {
    weir_pool *pool;
    weir_map partitions;
    weir_link by_use; /* The least recently used first. */
    uint64_t next_id;
    uint64_t now_ns; /* The owner keeps this current. */
    size_t ids, done_ids;
    weir_ack_losses losses;
} weir_ack_table;

/* The table must not move. */
void weir_ack_table_init(weir_ack_table *table, weir_pool *pool, uint64_t first_id);
void weir_ack_table_finish(weir_ack_table *table);

/* Adds an id, unless it is there. At a limit the oldest done id makes room, or the least recently
 * used partition that has no pending id; failing that, the result is WEIR_FULL. */
WEIR_NODISCARD weir_status weir_ack_table_add(weir_ack_table *table, const weir_ack_limits *limits,
                                              weir_ack_partition partition, uint64_t id,
                                              weir_ack_state state, weir_error *err);

/* Moves an id from one state to another, and says whether it was in the first. Either way its
 * partition counts as used. */
bool weir_ack_table_move(weir_ack_table *table, weir_ack_partition partition, uint64_t id,
                         weir_ack_state from, weir_ack_state to);

/* Drops up to `most` partitions that have no pending id and were not used for `idle_ns`. Returns
 * true if there may be more. */
bool weir_ack_table_expire(weir_ack_table *table, uint64_t idle_ns, size_t most);
/* Makes every partition count as used now. */
void weir_ack_table_refresh(weir_ack_table *table);

typedef void weir_ack_visitor(void *context, weir_ack_partition partition, uint64_t id);
/* Visits each id that is saving or done, partition by partition. */
void weir_ack_table_each_delivered(const weir_ack_table *table, weir_ack_visitor *visit,
                                   void *context);
