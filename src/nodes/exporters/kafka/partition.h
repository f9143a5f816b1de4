/* Which partition each record belongs in: a hash of its key, modulo the number of partitions.
 *
 * A batch is cut into one piece for each partition, not one for each key, so messages stay large
 * however many traces there are. The hash is unseeded XXH3, which makes it a stored format: every
 * producer of a topic must agree on it, whatever its version. */
#pragma once

#include "engine/ledger.h"
#include "opl/opl.h"

typedef enum weir_partition_by {
    WEIR_PARTITION_ANY,
    WEIR_PARTITION_BY_TRACE,
    WEIR_PARTITION_BY_RESOURCE,
    WEIR_PARTITION_BY_KEY,
    WEIR_PARTITION_BY_HEADERS,
} weir_partition_by;

typedef struct weir_partitioner {
    weir_partition_by by;
    weir_opl_state *key; /* For WEIR_PARTITION_BY_KEY. */
} weir_partitioner;

#define WEIR_ANY_PARTITION UINT32_MAX

/* Where a batch goes: as it is to `partition`, or else in two or more pieces. */
typedef struct weir_placement {
    uint32_t partition;
    weir_batch **pieces; /* The array is in the arena, and the caller owns the batches. */
    size_t piece_count;
} weir_placement;

/* A record with no key goes with the first that has one, or to WEIR_ANY_PARTITION if none has.
 * So a piece, when it is placed in turn, goes as it is. */
WEIR_NODISCARD weir_status weir_partitioner_place(weir_partitioner partitioner,
                                                  weir_message message, uint32_t partition_count,
                                                  weir_arena *arena, weir_placement *out,
                                                  weir_error *err);
