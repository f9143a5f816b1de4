#include "pdata/otap/outgoing.h"

#include "arrow/scan.h"
#include "arrow/select.h"
#include "pdata/otap/neighbours.h"

#include <math.h>

#define QUIET_NAN UINT64_C(0x7ff8000000000000)
/* Signalling NaNs, which no exemplar is left holding. */
#define UNDER_INTEGER UINT64_C(0x7ff0000000000001)
#define UNDER_NO_VALUE UINT64_C(0x7ff0000000000002)

typedef struct arrangement {
    const weir_otap_batch *batch;
    weir_otap_cleaning *cleaning;
    weir_arena *arena;
    weir_error *err;
    weir_otap_table *tables;
    bool has_whole_ids;
    /* Where each row of the batch has gone; NULL for a table in which none has moved. */
    const uint32_t *new_rows[WEIR_OTAP_TABLE_COUNT + 1];
} arrangement;

/* ---- Order ---- */

/* Sorts a table stably by `keys`, which are below `key_count` and are overwritten. */
static weir_status sort_rows(arrangement *a, weir_otap_table_id id, uint32_t *keys,
                             size_t key_count)
{
    weir_otap_table *table = &a->tables[id], sorted = {0};
    uint32_t *order = WEIR_ARENA_ARRAY(a->arena, uint32_t, table->rows);
    uint32_t *moved = WEIR_ARENA_ARRAY(a->arena, uint32_t, a->batch->tables[id].rows);
    if (order == NULL || moved == NULL || !weir_rank_rows(a->arena, keys, table->rows, key_count))
        return weir_fail_memory(a->err);
    for (uint32_t row = 0; row < table->rows; row++)
        order[keys[row]] = row;
    for (uint32_t row = 0; row < a->batch->tables[id].rows; row++) {
        uint32_t before = a->new_rows[id] != NULL ? a->new_rows[id][row] : row;
        moved[row] = before != WEIR_OTAP_GONE ? keys[before] : before;
    }
    a->new_rows[id] = moved;

    weir_status status =
        weir_otap_table_take(a->arena->pool, table, order, table->rows, NULL, &sorted, a->err);
    weir_otap_table_release(table);
    *table = sorted;
    return status;
}

static bool has_number(const weir_otap_table *table, uint32_t row)
{
    return weir_array_is_valid(table->columns[WEIR_OTAP_NUMBER_INT], row) ||
           weir_array_is_valid(table->columns[WEIR_OTAP_NUMBER_DOUBLE], row);
}

/* Exemplars with no value go first, where the peers agree that their parent ids are deltas. */
static weir_status sort_by_parent(arrangement *a, weir_otap_table_id id)
{
    const weir_otap_table_schema *schema = &weir_otap_schemas[id];
    const weir_otap_table *table = &a->tables[id];
    uint32_t parent_rows = a->tables[schema->parent].rows;
    uint32_t *keys = WEIR_ARENA_ARRAY(a->arena, uint32_t, table->rows);
    if (keys == NULL) return weir_fail_memory(a->err);
    bool is_exemplars = weir_otap_is_exemplars(schema);
    for (uint32_t row = 0; row < table->rows; row++)
        keys[row] = weir_otap_parents(table)[row] +
                    (is_exemplars && has_number(table, row) ? parent_rows : 0);
    return sort_rows(a, id, keys, (size_t)parent_rows * 2);
}

static bool are_valueless_first(const weir_otap_table *exemplars)
{
    for (uint32_t row = 1; row < exemplars->rows; row++)
        if (has_number(exemplars, row - 1) && !has_number(exemplars, row)) return false;
    return true;
}

/* Marks the resources and scopes that have records. */
static bool mask_groups(arrangement *a, const uint8_t **masks)
{
    const weir_otap_table *tables = a->batch->tables;
    for (weir_otap_table_id id = weir_otap_root(a->batch->base.signal);
         id != WEIR_OTAP_RESOURCES;) {
        weir_otap_table_id parent = weir_otap_schemas[id].parent;
        uint8_t *mask = weir_arena_zeroed(a->arena, tables[parent].rows, 1);
        if (mask == NULL) return false;
        const uint32_t *parents = weir_otap_parents(&tables[id]);
        for (uint32_t row = 0, rows = tables[id].rows; row < rows; row++)
            if (masks[id] == NULL || masks[id][row]) mask[parents[row]] = 1;
        masks[parent] = mask;
        id = parent;
    }
    return true;
}

/* ---- Doubles that the peers would compare differently ---- */

/* Go takes two zeros of either sign to be equal and two NaNs to differ, while Rust compares their
 * bits. Returns what a value must become for both to reach one verdict. */
static uint64_t settle_double(uint64_t bits, uint64_t before)
{
    double value = weir_load_double(&bits);
    if (isnan(value)) return bits == before ? (bits | QUIET_NAN) ^ 1 : bits;
    return value == 0 && weir_load_double(&before) == 0 ? before : bits;
}

/* Gives `*column` values of its own, as plain doubles, to be changed. */
static weir_status own_doubles(arrangement *a, weir_array **column, uint64_t **out)
{
    weir_array *plain;
    WEIR_TRY(weir_array_expand(a->arena->pool, *column, &plain, a->err));
    weir_array_replace(column, plain);
    *out = weir_array_unshare(a->arena->pool, column);
    return *out != NULL ? WEIR_OK : weir_fail_memory(a->err);
}

static weir_status settle_attributes(arrangement *a, weir_otap_table *table)
{
    weir_array **column = &table->columns[WEIR_OTAP_VALUE_DOUBLE];
    const weir_array *keys = table->columns[WEIR_OTAP_ATTR_KEY];
    uint64_t *values = NULL;
    for (uint32_t row = 1; *column != NULL && row < table->rows; row++) {
        if (!weir_array_is_valid(*column, row) || !weir_array_is_valid(*column, row - 1)) continue;
        uint64_t bits = weir_array_word(*column, row);
        uint64_t settled = settle_double(bits, weir_array_word(*column, row - 1));
        if (settled == bits ||
            !weir_str_equal(weir_array_str(keys, row), weir_array_str(keys, row - 1)))
            continue;
        if (values == NULL) WEIR_TRY(own_doubles(a, column, &values));
        values[row] = settled;
    }
    return WEIR_OK;
}

/* Rust also ignores nulls here, and so would take a zero of one type for a zero of the other, or
 * for no value. The slots under the doubles' nulls are therefore made to differ. */
static weir_status settle_exemplars(arrangement *a, weir_otap_table *table)
{
    const weir_array *ints = table->columns[WEIR_OTAP_NUMBER_INT];
    weir_array **doubles = &table->columns[WEIR_OTAP_NUMBER_DOUBLE];
    uint64_t *values = NULL;
    if (*doubles == NULL && (ints == NULL || ints->null_count == 0)) return WEIR_OK;
    if (*doubles != NULL) {
        WEIR_TRY(own_doubles(a, doubles, &values));
    } else {
        void *room = NULL;
        *doubles = weir_array_fixed(a->arena->pool, WEIR_ARROW_F64, table->rows, &room);
        size_t size = weir_bitmap_size(table->rows);
        char *nulls =
            room != NULL ? weir_array_buffer(a->arena->pool, size, &(*doubles)->validity) : NULL;
        if (nulls == NULL) return weir_fail_memory(a->err);
        memset(nulls, 0, size);
        (*doubles)->null_count = table->rows;
        values = room;
    }
    for (uint32_t row = 0; row < table->rows; row++) {
        if (!weir_array_is_valid(*doubles, row)) {
            values[row] = weir_array_is_valid(ints, row) ? UNDER_INTEGER : UNDER_NO_VALUE;
            continue;
        }
        if (isnan(weir_load_double(&values[row]))) values[row] |= QUIET_NAN;
        if (row > 0) values[row] = settle_double(values[row], values[row - 1]);
    }
    return WEIR_OK;
}

/* ---- Parent ids ---- */

/* Sets `*is_ordered` to false, and changes no id, if a delta would be negative. */
static weir_status encode_parents(arrangement *a, weir_otap_table_id id, bool *is_ordered)
{
    const weir_otap_table_schema *schema = &weir_otap_schemas[id];
    weir_otap_table *table = &a->tables[id];
    weir_otap_rule rule = a->has_whole_ids ? WEIR_OTAP_RULE_PLAIN : WEIR_OTAP_RULE_GO;
    if (!a->has_whole_ids && schema->kind == WEIR_OTAP_KIND_ATTRIBUTES)
        WEIR_TRY(settle_attributes(a, table));
    if (!a->has_whole_ids && weir_otap_is_exemplars(schema)) WEIR_TRY(settle_exemplars(a, table));

    weir_otap_deltas deltas;
    if (!weir_otap_find_deltas(a->arena, schema, table, rule, &deltas))
        return weir_fail_memory(a->err);
    for (unsigned column = 0; column < schema->column_count; column++)
        if (deltas.ambiguous_columns >> column & 1)
            WEIR_TRY(weir_otap_intern_column(a->arena->pool, &table->columns[column], a->err));

    void *values;
    bool is_short = weir_otap_schemas[schema->parent].id_bytes == sizeof(uint16_t);
    weir_array *ids = weir_array_fixed(a->arena->pool, is_short ? WEIR_ARROW_U16 : WEIR_ARROW_U32,
                                       table->rows, &values);
    if (ids == NULL) return weir_fail_memory(a->err);
    const uint32_t *parents = weir_otap_parents(table);
    *is_ordered =
        weir_scan->subtract(parents, deltas.bits, table->rows, weir_arrow_width(ids->type), values);
    weir_array_share_arrived(ids, table->parents);
    weir_array_unref(*is_ordered ? table->parents : ids);
    if (*is_ordered) table->parents = ids;
    return WEIR_OK;
}

static weir_status arrange_table(arrangement *a, weir_otap_table_id id, const uint8_t *mask)
{
    const weir_otap_table_schema *schema = &weir_otap_schemas[id];
    weir_otap_table *table = &a->tables[id];
    WEIR_TRY(weir_otap_table_filter(a->arena, &a->batch->tables[id], mask,
                                    a->new_rows[schema->parent], table, &a->new_rows[id], a->err));
    if (table->rows == 0) return WEIR_OK;
    WEIR_TRY(weir_otap_clean_cells(a->cleaning, schema, table));
    if (id == WEIR_OTAP_RESOURCES) return WEIR_OK;
    if (schema->kind <= WEIR_OTAP_KIND_ROOT) {
        bool is_grouped = weir_scan->never_falls(weir_otap_parents(table), table->rows);
        return is_grouped ? WEIR_OK : sort_by_parent(a, id);
    }

    bool is_ordered = !weir_otap_is_exemplars(schema) || are_valueless_first(table);
    if (is_ordered) WEIR_TRY(encode_parents(a, id, &is_ordered));
    if (is_ordered) return WEIR_OK;
    WEIR_TRY(sort_by_parent(a, id));
    return encode_parents(a, id, &is_ordered);
}

weir_status weir_otap_arrange(const weir_otap_batch *batch, weir_otap_cleaning *cleaning,
                              weir_otap_dialect dialect, weir_otap_table *tables)
{
    if (batch->base.records > WEIR_OTAP_MAX_ROOT_ROWS)
        return weir_fail(cleaning->err, WEIR_TOO_LARGE,
                         "%u records are more than the %d that OTAP can number",
                         batch->base.records, WEIR_OTAP_MAX_ROOT_ROWS);
    arrangement a = {batch,         cleaning, cleaning->arena,
                     cleaning->err, tables,   dialect.has_whole_ids};
    const uint8_t *masks[WEIR_OTAP_TABLE_COUNT] = {0};
    if (!mask_groups(&a, masks)) return weir_fail_memory(a.err);
    for (weir_otap_table_id id = 0; id < WEIR_OTAP_TABLE_COUNT; id++) {
        if (batch->tables[id].rows == 0 ||
            (id == WEIR_OTAP_METRIC_ATTRS && !dialect.has_metric_metadata))
            continue;
        weir_status status = arrange_table(&a, id, masks[id]);
        if (status != WEIR_OK)
            return weir_fail_within(a.err, status, "%s", weir_otap_schemas[id].name);
    }
    return WEIR_OK;
}
