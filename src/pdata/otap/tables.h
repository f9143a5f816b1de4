/* The OTAP form of a batch: the tree of tables in pdata/otap/schema.h, held as Arrow arrays.
 *
 * Ids exist only on the wire. Here a row names its parent by row number, so every lookup is an
 * index. Rows may come in any order, every row has a parent, and a point is in the table that its
 * metric's type names. A resource or scope may have no children.
 *
 * Any column may be a dictionary or plain, and is NULL if all its rows are null. A struct's nulls
 * are those of its members. A column flagged WEIR_OTAP_LIST or WEIR_OTAP_ITEM is a
 * WEIR_ARROW_LIST. The members of a list of structs are all there or all NULL. A `ser` value that a
 * row uses has passed weir_cbor_check.
 *
 * Tables need not be fit to send: the stream encoder drops unused dictionary entries and the cells
 * that a value's type does not select, and fills in what peers require. */
#pragma once

#include "arrow/array.h"
#include "pdata/batch.h"
#include "pdata/otap/schema.h"

/* It holds a reference to each of its arrays. A zeroed table has no rows. */
typedef struct weir_otap_table {
    uint32_t rows;
    weir_array *parents; /* Plain U32 without nulls. NULL for resources, or with no rows. */
    weir_array *columns[WEIR_OTAP_MAX_COLUMNS];
    weir_array *arrived_ids; /* Only for its compressed form; may be NULL or stale. */
} weir_otap_table;

typedef struct weir_otap_batch {
    weir_batch base;
    weir_otap_table tables[WEIR_OTAP_TABLE_COUNT];
} weir_otap_batch;

extern const struct weir_batch_ops weir_otap_ops;

static inline weir_otap_batch *weir_otap_batch_of(weir_batch *batch)
{
    WEIR_ASSERT(batch->form == WEIR_FORM_OTAP);
    return (weir_otap_batch *)batch;
}

static inline const uint32_t *weir_otap_parents(const weir_otap_table *table)
{
    return table->parents != NULL ? (const uint32_t *)table->parents->values.ptr : NULL;
}

/* The Arrow type of a column's values, or of its items if it is a list. */
weir_arrow_type weir_otap_arrow_type(weir_otap_type type);

/* A batch with no rows, or NULL. Fill its tables and then call weir_otap_batch_seal, or give up at
 * any point with weir_batch_unref(&batch->base). */
WEIR_NODISCARD weir_otap_batch *weir_otap_batch_create(weir_pool *pool, weir_signal signal);
/* As weir_otap_batch_create, but it starts out sharing every array of `batch`. */
WEIR_NODISCARD weir_otap_batch *weir_otap_batch_clone(const weir_otap_batch *batch);
/* Counts the records, items and bytes, and returns the finished batch. */
weir_batch *weir_otap_batch_seal(weir_otap_batch *batch);

/* Makes `*to`, which it first releases, share the arrays of `from`. */
void weir_otap_table_share(weir_otap_table *to, const weir_otap_table *from);
/* Leaves the table with no rows. */
void weir_otap_table_release(weir_otap_table *table);

size_t weir_otap_table_size(const weir_otap_table *table);

/* Fills the empty `*out` with the rows of `table` that `rows` lists, which may repeat and come in
 * any order. Each one's parent p becomes `new_parents[p]`, or stays if `new_parents` is NULL.
 * After a failure `*out` must still be released. */
WEIR_NODISCARD weir_status weir_otap_table_take(weir_pool *pool, const weir_otap_table *table,
                                                const uint32_t *rows, uint32_t count,
                                                const uint32_t *new_parents, weir_otap_table *out,
                                                weir_error *err);

/* In a list of rows' new numbers, a row that is gone. */
#define WEIR_OTAP_GONE UINT32_MAX

/* Fills the empty `*out` with the rows whose parent is not gone and, if there is a `mask`, that it
 * chooses. `new_parents` may be NULL if no parent has moved. If `new_rows` is given it is set to
 * each row's new number, or to NULL if no row has moved. After a failure `*out` must still be
 * released. */
WEIR_NODISCARD weir_status weir_otap_table_filter(weir_arena *arena, const weir_otap_table *table,
                                                  const uint8_t *mask, const uint32_t *new_parents,
                                                  weir_otap_table *out, const uint32_t **new_rows,
                                                  weir_error *err);

/* The operations `take` and `concat` of pdata/batch_ops.h. */
WEIR_NODISCARD weir_status weir_otap_take(weir_batch *batch, weir_level level, const uint8_t *mask,
                                          weir_batch **out, weir_error *err);
WEIR_NODISCARD weir_status weir_otap_concat(weir_batch *const *batches, size_t count,
                                            weir_batch **out, weir_error *err);
