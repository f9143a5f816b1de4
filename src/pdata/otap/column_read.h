/* Columns to vectors. A reading gathers one vector, from one table or from several in turn.
 *
 * The vector is keyed. A dictionary entry that rows use becomes one entry, however many rows share
 * it, and those that no row uses are never touched; so there are at most rows + 1 entries. */
#pragma once

#include "pdata/otap/tables.h"

#define WEIR_OTAP_NO_ROW UINT32_MAX

typedef struct weir_otap_reading {
    weir_arena *arena;
    weir_vector vector; /* Its `rows` counts those read so far. Entry 0 is missing. */
    uint32_t *keys;
} weir_otap_reading;

/* Makes room for `rows` rows. These return false if memory ran out. */
WEIR_NODISCARD bool weir_otap_reading_start(weir_otap_reading *reading, weir_arena *arena,
                                            uint32_t rows);

/* Adds one row with this value. */
static inline void weir_otap_read_one(weir_otap_reading *reading, weir_value value)
{
    weir_vector_set(&reading->vector, reading->vector.size, value);
    reading->keys[reading->vector.rows++] = reading->vector.size++;
}

/* Adds `count` rows with this value. */
void weir_otap_read_constant(weir_otap_reading *reading, weir_value value, uint32_t count);

/* Adds the `count` rows of a column that is not a list, as values of `type`. A null reads as
 * `unset`, and so does zero, empty text and an id that is all zeros. */
WEIR_NODISCARD bool weir_otap_read_column(weir_otap_reading *reading, const weir_array *column,
                                          uint32_t count, weir_type type, weir_value unset);

/* Adds the AnyValues of the table's rows that `rows` lists, or of its first `count` if `rows` is
 * NULL. WEIR_OTAP_NO_ROW reads as missing. */
WEIR_NODISCARD bool weir_otap_read_values(weir_otap_reading *reading, const weir_otap_table *table,
                                          const uint32_t *rows, uint32_t count);

/* Lists, in rising order, the rows of a table of attributes that have this key. */
WEIR_NODISCARD bool weir_otap_find_key(const weir_otap_table *attributes, weir_str key,
                                       weir_arena *arena, uint32_t **rows, uint32_t *count);

static inline bool weir_otap_id_is_zero(weir_str id)
{
    return id.len == 0 || (weir_load_u64(id.ptr) | weir_load_u64(id.ptr + id.len - 8)) == 0;
}
