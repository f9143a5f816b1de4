/* New arrays from the rows of others. Each returns a new reference in `*out`, or NULL there where
 * every row would be null or there are none. A NULL input is an array of nulls. A result past
 * WEIR_ARRAY_MAX_BYTES is WEIR_TOO_LARGE. */
#pragma once

#include "arrow/array.h"

/* Row i of the result is row `rows[i]` of `array`. Rows may repeat and come in any order. The
 * result shares the dictionary. */
WEIR_NODISCARD weir_status weir_array_take(weir_pool *pool, const weir_array *array,
                                           const uint32_t *rows, uint32_t count, weir_array **out,
                                           weir_error *err);

/* Joins arrays of one type, with or without dictionaries. `lengths` gives the rows of each. */
WEIR_NODISCARD weir_status weir_array_concat(weir_pool *pool, const weir_array *const *arrays,
                                             const uint32_t *lengths, size_t count,
                                             weir_array **out, weir_error *err);

/* The same values, but null wherever `bitmap` has a 0. */
WEIR_NODISCARD weir_status weir_array_mask(weir_pool *pool, weir_array *array, const void *bitmap,
                                           weir_array **out, weir_error *err);

/* The same values without a dictionary. */
WEIR_NODISCARD weir_status weir_array_expand(weir_pool *pool, weir_array *array, weir_array **out,
                                             weir_error *err);

/* The same values with a dictionary that holds only entries that some row uses. */
WEIR_NODISCARD weir_status weir_array_compact(weir_pool *pool, weir_array *array, weir_array **out,
                                              weir_error *err);
