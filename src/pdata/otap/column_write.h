/* Vectors to columns. Text and bytes become dictionaries, and the rest plain arrays. */
#pragma once

#include "pdata/otap/tables.h"

/* A hash table starts with room for at most this many values, and grows if there are more. */
enum { WEIR_OTAP_EXPECTED_DISTINCT = 2048 };

/* What the steps of one conversion or edit share. */
typedef struct weir_otap_work {
    weir_pool *pool;
    weir_arena arena; /* For what is needed only until the end. */
    weir_repairs repairs;
    weir_error *err;
} weir_otap_work;

/* Makes the arrays of `count` adjacent columns, none a list, from the same values. Each column gets
 * the values of its own type and is null elsewhere, so the seven columns of an AnyValue share out
 * any value between them. An id of the wrong length is cleared.
 *
 * Each of `out` must be NULL, and stays so for a column that would be all null or zero. The caller
 * releases them, after a failure too. */
WEIR_NODISCARD weir_status weir_otap_write_columns(weir_otap_work *work,
                                                   const weir_otap_column_schema *columns,
                                                   size_t count, const weir_vector *values,
                                                   weir_array **out);

/* Replaces `*column` by one with the same keys and this dictionary, which it takes in any case. */
WEIR_NODISCARD weir_status weir_otap_swap_dictionary(weir_pool *pool, weir_array **column,
                                                     weir_array *dictionary, weir_error *err);

weir_otap_value_code weir_otap_value_code_of(weir_type type);
