/* WEIR_EDIT_SCALE, for tables. */
#pragma once

#include "pdata/otap/column_write.h"

/* Scales the measures below the chosen rows of `parent`, in a batch that is not yet sealed: those
 * of its points, and of their exemplars. A mask of NULL chooses all. */
WEIR_NODISCARD weir_status weir_otap_scale(weir_otap_work *work, weir_otap_batch *batch,
                                           weir_otap_table_id parent, const uint8_t *parent_mask,
                                           double factor);
