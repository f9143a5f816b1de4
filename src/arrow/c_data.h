/* Hands arrays to other Arrow libraries without a copy, through the C Data Interface. */
#pragma once

#include "arrow/ipc_schema.h"

#include <weir/arrow.h>

/* Exports a record batch as a struct array. `fields` and `arrays` are as for weir_ipc_write_record,
 * except that no leaf's array is NULL, and an array's own layout decides whether it has keys.
 *
 * The consumer calls each `release` on the core that owns `pool`, while the pool lives. After a
 * failure both are marked released. */
WEIR_NODISCARD weir_status weir_arrow_export(weir_pool *pool, const weir_ipc_field *fields,
                                             const weir_array *const *arrays, size_t count,
                                             uint32_t rows, struct ArrowSchema *schema,
                                             struct ArrowArray *array, weir_error *err);
