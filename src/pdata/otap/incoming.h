/* Turns the tables of one message, as they were sent, into those of a batch. */
#pragma once

#include "arrow/ipc_body.h"
#include "pdata/otap/neighbours.h"

/* How a table's ids were encoded. */
typedef struct weir_otap_id_coding {
    bool is_id_plain;
    weir_otap_rule parent_rule;
} weir_otap_id_coding;

/* On entry each table has its `id` column as `arrived_ids` and its `parent_id` as `parents`, and
 * the resources and scopes have a row for each row of the root. `codings` has an entry for each
 * table. After a failure the batch can only be released. */
WEIR_NODISCARD weir_status weir_otap_admit(weir_otap_batch *batch,
                                           const weir_otap_id_coding *codings, uint32_t max_depth,
                                           weir_ipc_context *context, weir_error *err);
