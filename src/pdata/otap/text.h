/* Puts U+FFFD in place of invalid UTF-8, which would make a strict peer refuse a whole batch. Valid
 * text costs one vector scan of each column. Both add to `*repairs` for every row affected. */
#pragma once

#include "pdata/otap/tables.h"

/* Replaces `*column`, which may be NULL or of any type, if it holds invalid text, nested or not. */
WEIR_NODISCARD weir_status weir_otap_repair_column(weir_pool *pool,
                                                   const weir_otap_column_schema *schema,
                                                   weir_array **column, weir_repairs *repairs,
                                                   weir_error *err);

/* The same for every column of a batch that is not yet shared. */
WEIR_NODISCARD weir_status weir_otap_repair_batch(weir_otap_batch *batch, weir_repairs *repairs,
                                                  weir_error *err);
