/* A batch's OTAP tables, for other Arrow libraries. */
#pragma once

#include "arrow/c_data.h"
#include "pdata/batch.h"
#include "pdata/otap/schema.h"

typedef struct weir_otap_exported {
    const char *name; /* Its ArrowPayloadType, such as "LOG_ATTRS". */
    uint8_t payload_type;
    struct ArrowSchema schema;
    struct ArrowArray array; /* A struct array with a child for each column. */
} weir_otap_exported;

/* Exports each table that has rows, the root first, from a batch of either form. `out` has room for
 * WEIR_OTAP_TABLE_COUNT. The tables hold only what could be sent, and columns that are all null are
 * left out. Ids are row numbers, not deltas, and so have the metadata `encoding: plain`.
 *
 * The tables outlive the batch. The consumer releases each schema and array, on the batch's core.
 * More records than ids can number is WEIR_TOO_LARGE. After a failure `*count` is 0. */
WEIR_NODISCARD weir_status weir_otap_export(weir_batch *batch, weir_otap_exported *out,
                                            size_t *count, weir_error *err);
