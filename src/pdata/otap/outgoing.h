/* Turns a batch's tables into those that are sent: the one form that every peer reads alike. */
#pragma once

#include "pdata/otap/cells.h"

typedef struct weir_otap_dialect {
    bool has_metric_metadata;
    bool has_whole_ids; /* No id is a delta. */
} weir_otap_dialect;

/* Fills the empty `tables`, one for each table id, which the caller releases even after a failure.
 *
 * Their cells are clean. Root rows are grouped by scope and resource, of which none is empty, and
 * are numbered by their position. A table below the root has its `parent_id` column as `parents`,
 * with deltas wherever a peer expects one; none of those is negative.
 * More records than ids can number is WEIR_TOO_LARGE. */
WEIR_NODISCARD weir_status weir_otap_arrange(const weir_otap_batch *batch,
                                             weir_otap_cleaning *cleaning,
                                             weir_otap_dialect dialect, weir_otap_table *tables);
