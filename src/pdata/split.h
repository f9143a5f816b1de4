/* Cuts a batch of either form into smaller ones. Order is kept, and every item ends up in exactly
 * one piece. A metric is cut between its points only where that is needed. */
#pragma once

#include "pdata/batch.h"

/* 0 means no limit. They bound a piece's `items` and `bytes`. */
typedef struct weir_split_limits {
    uint32_t max_items;
    size_t max_bytes;
} weir_split_limits;

/* Holds a reference to each batch; a caller that takes one over sets its place to NULL. */
typedef struct weir_pieces {
    weir_batch **batches;
    size_t count;
    size_t capacity;
} weir_pieces;

/* Accepts a zeroed list, and leaves one. */
void weir_pieces_release(weir_pieces *pieces);

/* Gives one or more pieces within the limits: the batch itself, if it already is. With only
 * `max_items`, all but the last are full. A single item that is over `max_bytes` cannot be cut,
 * and comes as a piece of its own for the caller to judge. On failure `*out` is empty. */
WEIR_NODISCARD weir_status weir_batch_split(weir_batch *batch, weir_split_limits limits,
                                            weir_pieces *out, weir_error *err);

/* Cuts a batch in two: by records, or a single metric by points. Fails with WEIR_TOO_LARGE if
 * there is nothing left to cut. On failure both halves are NULL. */
WEIR_NODISCARD weir_status weir_batch_halve(weir_batch *batch, weir_batch *halves[2],
                                            weir_error *err);
