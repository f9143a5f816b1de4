/* What each form of batch implements. The contracts are those of pdata/batch.h; batch.c has
 * already dealt with the cases that need no work, such as an empty list of edits. A `take`
 * leaves no resource or scope without records, whatever its mask. */
#pragma once

#include "pdata/batch.h"

typedef struct weir_batch_ops {
    void (*destroy)(weir_batch *batch);
    weir_status (*rows)(weir_batch *batch, weir_level level, weir_arena *arena, weir_rows *out,
                        weir_error *err);
    weir_status (*project)(weir_batch *batch, const weir_path *paths, size_t count,
                           weir_arena *arena, weir_vector *out, weir_error *err);
    weir_status (*attributes)(weir_batch *batch, weir_level level, weir_arena *arena,
                              weir_attributes *out, weir_error *err);
    weir_status (*take)(weir_batch *batch, weir_level level, const uint8_t *mask, weir_batch **out,
                        weir_error *err);
    /* Is given two or more batches, all of this form. May fail with WEIR_TOO_LARGE. */
    weir_status (*concat)(weir_batch *const *batches, size_t count, weir_batch **out,
                          weir_error *err);
    weir_status (*edit)(weir_batch *batch, const weir_edit *edits, size_t count, weir_batch **out,
                        weir_error *err);
    /* To the other form. */
    weir_status (*convert)(weir_batch *batch, weir_repairs *repairs, weir_batch **out,
                           weir_error *err);
} weir_batch_ops;

/* What WEIR_EDIT_SCALE makes of an integer. */
static inline int64_t weir_scale_integer(int64_t value, double factor)
{
    double scaled = (double)value * factor;
    return scaled >= 0x1p63 ? INT64_MAX : scaled > -0x1p63 ? (int64_t)scaled : INT64_MIN;
}
