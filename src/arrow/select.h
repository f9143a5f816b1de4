/* New arrays from the rows of others. Each returns a new reference in `*out`, or NULL there where
 * every row would be null or there are none. A NULL input is an array of nulls. A result past
 * WEIR_ARRAY_MAX_BYTES is WEIR_TOO_LARGE. */
#pragma once

#include "arrow/array.h"
#include "base/arena.h"

/* Row i of the result is row `rows[i]` of `array`. Rows may repeat and come in any order. The
 * result shares the dictionary. */
WEIR_NODISCARD weir_status weir_array_take(weir_pool *pool, const weir_array *array,
                                           const uint32_t *rows, uint32_t count, weir_array **out,
                                           weir_error *err);

/* A stable counting sort: for each of `count` rows its place in the order of `buckets`, all of
 * which are below `bucket_count`. The places overwrite the buckets. False if memory ran out. */
WEIR_NODISCARD bool weir_rank_rows(weir_arena *arena, uint32_t *buckets, uint32_t count,
                                   size_t bucket_count);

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

/* A copy of an array with a dictionary, but with keys that the caller must fill through `*keys`.
 * NULL if memory ran out. */
WEIR_NODISCARD weir_array *weir_array_rekeyed(weir_pool *pool, const weir_array *array,
                                              uint16_t **keys);

/* The same values with a dictionary that holds only entries that some row uses. */
WEIR_NODISCARD weir_status weir_array_compact(weir_pool *pool, weir_array *array, weir_array **out,
                                              weir_error *err);
