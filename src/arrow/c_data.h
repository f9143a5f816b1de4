/* Hands arrays to other Arrow libraries without a copy, through the C Data Interface
 * (https://arrow.apache.org/docs/format/CDataInterface.html), which fixes these two structures. */
#pragma once

#include "arrow/ipc_schema.h"

#ifndef ARROW_C_DATA_INTERFACE
#define ARROW_C_DATA_INTERFACE

#define ARROW_FLAG_DICTIONARY_ORDERED 1
#define ARROW_FLAG_NULLABLE 2
#define ARROW_FLAG_MAP_KEYS_SORTED 4

struct ArrowSchema {
    const char *format;
    const char *name;
    const char *metadata;
    int64_t flags;
    int64_t n_children;
    struct ArrowSchema **children;
    struct ArrowSchema *dictionary;
    void (*release)(struct ArrowSchema *);
    void *private_data;
};

struct ArrowArray {
    int64_t length;
    int64_t null_count;
    int64_t offset;
    int64_t n_buffers;
    int64_t n_children;
    const void **buffers;
    struct ArrowArray **children;
    struct ArrowArray *dictionary;
    void (*release)(struct ArrowArray *);
    void *private_data;
};

#endif

/* Exports a record batch as a struct array. `fields` and `arrays` are as for weir_ipc_write_record,
 * except that no leaf's array is NULL, and an array's own layout decides whether it has keys.
 *
 * The consumer calls each `release` on the core that owns `pool`, while the pool lives. After a
 * failure both are marked released. */
WEIR_NODISCARD weir_status weir_arrow_export(weir_pool *pool, const weir_ipc_field *fields,
                                             const weir_array *const *arrays, size_t count,
                                             uint32_t rows, struct ArrowSchema *schema,
                                             struct ArrowArray *array, weir_error *err);
