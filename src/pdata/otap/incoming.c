/* Ids become row numbers, a table at a time from the root down. Nearly always a table's ids are
 * 0, 1, 2... and so are row numbers already. Otherwise its children are joined to it: one whose id
 * no row has is dropped, and one whose id several rows have is repeated for each. */
#include "pdata/otap/incoming.h"

#include "arrow/scan.h"
#include "arrow/select.h"
#include "pdata/otap/cbor.h"

#include <stdlib.h>

typedef struct admission {
    weir_otap_batch *batch;
    const weir_otap_id_coding *codings;
    uint32_t max_depth;
    weir_ipc_context *context;
    weir_arena arena;
    weir_error *err;
    /* Each row's id, or WEIR_OTAP_GONE. NULL for a table with no rows. */
    const uint32_t *ids[WEIR_OTAP_TABLE_COUNT];
} admission;

/* ---- Cells ---- */

/* Makes the first column a plain one of known codes. Like a map or slice with no content, an
 * unknown code becomes 0, which means empty. */
static weir_status check_codes(admission *a, weir_otap_table *table, unsigned count, bool has_ser)
{
    const weir_array *codes = table->columns[0];
    if (codes == NULL) return WEIR_OK;
    /* Added to eight codes at once, this sets the top bit of any that needs a closer look. */
    uint64_t excess =
        UINT64_C(0x0101010101010101) * (0x80 - (has_ser ? WEIR_OTAP_CODE_MAP : count));
    uint64_t large = codes->dictionary != NULL ? UINT64_MAX : 0;
    for (size_t i = 0; codes->dictionary == NULL && i < codes->length; i += 8) {
        uint64_t word = weir_bitmap_word(codes->values.ptr, (size_t)codes->length * 8, i / 8);
        large |= word | (word + excess);
    }
    if ((large & UINT64_C(0x8080808080808080)) == 0) return WEIR_OK;

    void *values;
    weir_array *known = weir_array_fixed(a->arena.pool, WEIR_ARROW_U8, table->rows, &values);
    if (known == NULL) return weir_fail_memory(a->err);
    for (uint32_t row = 0; row < table->rows; row++) {
        uint8_t code = (uint8_t)weir_array_word(codes, row);
        bool is_hollow = has_ser && weir_otap_value_column(code) == WEIR_OTAP_VALUE_SER &&
                         weir_array_str(table->columns[WEIR_OTAP_VALUE_SER], row).len == 0;
        ((uint8_t *)values)[row] = code < count && !is_hollow ? code : 0;
    }
    weir_array_replace(&table->columns[0], known);
    return WEIR_OK;
}

static weir_status check_cbor(admission *a, weir_array *column)
{
    weir_array *used;
    WEIR_TRY(weir_array_compact(a->arena.pool, column, &used, a->err));
    if (used == NULL) return WEIR_OK;
    const weir_array *values = used->dictionary != NULL ? used->dictionary : used;
    weir_status status = WEIR_OK;
    for (uint32_t i = 0; i < values->length && status == WEIR_OK; i++)
        status = weir_cbor_check(weir_array_entry(values, i), a->max_depth, a->err);
    weir_array_unref(used);
    return status;
}

/* The two members of a list of structs have the same lengths, and a missing one is zeros. */
static weir_status pair_items(admission *a, weir_array **members)
{
    if (members[0] != NULL && members[1] != NULL) {
        if (weir_str_equal(weir_slice_str(members[0]->values), weir_slice_str(members[1]->values)))
            return WEIR_OK;
        return weir_fail(a->err, WEIR_INVALID, "the quantiles and their values differ in number");
    }
    const weir_array *present = members[members[0] == NULL];
    if (present == NULL) return WEIR_OK;
    weir_array *missing = members[members[0] != NULL] = weir_array_clone(a->arena.pool, present);
    if (missing == NULL) return weir_fail_memory(a->err);
    void *zeros;
    weir_array_replace(&missing->items, weir_array_fixed(a->arena.pool, WEIR_ARROW_F64,
                                                         present->items->length, &zeros));
    if (missing->items == NULL) return weir_fail_memory(a->err);
    memset(zeros, 0, missing->items->values.len);
    return WEIR_OK;
}

static weir_status check_cells(admission *a, weir_otap_table_id id)
{
    weir_otap_table *table = &a->batch->tables[id];
    for (size_t i = 0; i < weir_otap_schemas[id].column_count; i++)
        if (weir_otap_schemas[id].columns[i].flags & WEIR_OTAP_ITEM)
            return pair_items(a, &table->columns[i]);
    if (id == WEIR_OTAP_METRICS) return check_codes(a, table, WEIR_METRIC_SUMMARY + 1, false);
    if (!weir_otap_has_value(&weir_otap_schemas[id])) return WEIR_OK;
    WEIR_TRY(check_cbor(a, table->columns[WEIR_OTAP_VALUE_SER]));
    return check_codes(a, table, WEIR_OTAP_CODE_COUNT, true);
}

/* ---- Ids ---- */

static uint32_t id_mask(const weir_otap_table_schema *schema)
{
    return schema->id_bytes == sizeof(uint16_t) ? UINT16_MAX : UINT32_MAX;
}

static void load_numbers(const weir_array *array, uint32_t rows, uint32_t *restrict out)
{
    if (array != NULL && array->dictionary == NULL && array->type == WEIR_ARROW_U16) {
        const uint16_t *restrict values = (const uint16_t *)array->values.ptr;
        size_t row = 0;
        for (; row + 8 <= rows; row += 8)
            for (size_t i = 0; i < 8; i++) /* A fixed count, which compilers vectorise. */
                out[row + i] = values[row + i];
        for (; row < rows; row++)
            out[row] = values[row];
        return;
    }
    for (uint32_t row = 0; row < rows; row++)
        out[row] = (uint32_t)weir_array_word(array, row);
}

/* A null leaves the sum alone. It means no id, except that a group's means the one before. */
static weir_status decode_ids(admission *a, weir_otap_table_id id, uint32_t **out)
{
    const weir_otap_table *table = &a->batch->tables[id];
    const weir_otap_table_schema *schema = &weir_otap_schemas[id];
    const weir_array *sent = table->arrived_ids;
    uint32_t *ids = *out = WEIR_ARENA_ARRAY(&a->arena, uint32_t, table->rows),
             mask = id_mask(schema);
    if (ids == NULL) return weir_fail_memory(a->err);
    if (schema->kind == WEIR_OTAP_KIND_ROOT && sent != NULL &&
        sent->length - sent->null_count > mask + 1)
        return weir_fail(a->err, WEIR_TOO_LARGE, "%u rows are more than 16-bit ids can number",
                         table->rows);

    load_numbers(sent, table->rows, ids);
    uint32_t carry = a->codings[id].is_id_plain ? 0 : mask;
    for (uint32_t row = 0, last = 0, rows = table->rows; row < rows; row++) {
        if (weir_array_is_valid(sent, row))
            ids[row] = last = ((last & carry) + ids[row]) & mask;
        else
            ids[row] = schema->kind == WEIR_OTAP_KIND_GROUP ? last : WEIR_OTAP_GONE;
    }
    return WEIR_OK;
}

/* Replaces the table's `parents` with whole ids, and sets `*largest`. */
static weir_status decode_parents(admission *a, weir_otap_table_id id, uint32_t *largest)
{
    weir_otap_table *table = &a->batch->tables[id];
    const weir_otap_table_schema *schema = &weir_otap_schemas[id];
    weir_otap_deltas deltas;
    void *values;
    if (!weir_otap_find_deltas(&a->arena, schema, table, a->codings[id].parent_rule, &deltas))
        return weir_fail_memory(a->err);
    weir_array *decoded = weir_array_fixed(a->arena.pool, WEIR_ARROW_U32, table->rows, &values);
    if (decoded == NULL) return weir_fail_memory(a->err);

    uint32_t *ids = values, mask = id_mask(&weir_otap_schemas[schema->parent]);
    load_numbers(table->parents, table->rows, ids);
    uint32_t last = ids[0], most = ids[0] &= mask;
    for (size_t first = 1, rows = table->rows; first < rows; first += 64) {
        uint64_t is_delta = deltas.bits[first / 64];
        for (size_t row = first, end = WEIR_MIN(first + 64, rows); row < end;
             row++, is_delta >>= 1) {
            last = (last & (0 - (uint32_t)(is_delta & 1))) + ids[row];
            ids[row] = last & mask;
            most = WEIR_MAX(most, last & mask);
        }
    }
    *largest = most;
    if (table->parents != NULL) weir_array_share_arrived(decoded, table->parents);
    weir_array_replace(&table->parents, decoded);
    return WEIR_OK;
}

/* Keeps the listed rows of a table and of its ids. */
static weir_status keep_rows(admission *a, weir_otap_table_id id, const uint32_t *rows,
                             uint32_t count)
{
    weir_otap_table *table = &a->batch->tables[id], kept = {0};
    weir_status status =
        weir_otap_table_take(a->arena.pool, table, rows, count, NULL, &kept, a->err);
    weir_otap_table_release(table);
    *table = kept;
    if (status != WEIR_OK || a->ids[id] == NULL) return status;

    uint32_t *ids = WEIR_ARENA_ARRAY(&a->arena, uint32_t, count);
    if (ids == NULL) return weir_fail_memory(a->err);
    for (uint32_t i = 0; i < count; i++)
        ids[i] = a->ids[id][rows[i]];
    a->ids[id] = ids;
    return WEIR_OK;
}

static weir_status set_parents(admission *a, weir_otap_table *table, const uint32_t *parents)
{
    void *values;
    if (table->rows == 0) return WEIR_OK;
    weir_array_replace(&table->parents,
                       weir_array_fixed(a->arena.pool, WEIR_ARROW_U32, table->rows, &values));
    if (table->parents == NULL) return weir_fail_memory(a->err);
    memcpy(values, parents, table->rows * sizeof *parents);
    return WEIR_OK;
}

/* A resource is a run of root rows with one resource id, and a scope a run with both ids alike. */
static weir_status form_groups(admission *a, weir_otap_table *root)
{
    uint32_t *resource_ids, *scope_ids, rows = root->rows, resources = 0, scopes = 0;
    WEIR_TRY(decode_ids(a, WEIR_OTAP_RESOURCES, &resource_ids));
    WEIR_TRY(decode_ids(a, WEIR_OTAP_SCOPES, &scope_ids));
    a->ids[WEIR_OTAP_RESOURCES] = resource_ids;
    a->ids[WEIR_OTAP_SCOPES] = scope_ids;
    uint32_t *resource_starts = WEIR_ARENA_ARRAY(&a->arena, uint32_t, (size_t)rows * 4);
    if (resource_starts == NULL) return weir_fail_memory(a->err);
    uint32_t *scope_starts = resource_starts + rows, *scope_parents = scope_starts + rows;
    uint32_t *root_parents = scope_parents + rows;

    for (uint32_t row = 0; row < rows; row++) {
        bool starts_resource = row == 0 || resource_ids[row] != resource_ids[row - 1];
        if (starts_resource) resource_starts[resources++] = row;
        if (starts_resource || scope_ids[row] != scope_ids[row - 1]) {
            scope_parents[scopes] = resources - 1;
            scope_starts[scopes++] = row;
        }
        root_parents[row] = scopes - 1;
    }
    WEIR_TRY(keep_rows(a, WEIR_OTAP_RESOURCES, resource_starts, resources));
    WEIR_TRY(keep_rows(a, WEIR_OTAP_SCOPES, scope_starts, scopes));
    WEIR_TRY(set_parents(a, &a->batch->tables[WEIR_OTAP_SCOPES], scope_parents));
    return set_parents(a, root, root_parents);
}

/* ---- The join ---- */

/* A table's rows in the order of their ids: each entry is an id above and a row below. */
typedef struct id_index {
    uint64_t *entries;
    uint32_t count;
    uint32_t most_alike; /* The most rows that share an id. */
} id_index;

static int compare_entries(const void *a, const void *b)
{
    return (weir_load_u64(a) > weir_load_u64(b)) - (weir_load_u64(a) < weir_load_u64(b));
}

static bool index_ids(weir_arena *arena, const uint32_t *ids, uint32_t rows, id_index *out)
{
    uint64_t *entries = WEIR_ARENA_ARRAY(arena, uint64_t, rows);
    if (entries == NULL) return false;
    uint32_t count = 0, most_alike = 1;
    bool is_sorted = true;
    for (uint32_t row = 0; row < rows; row++) {
        if (ids[row] == WEIR_OTAP_GONE) continue;
        entries[count] = (uint64_t)ids[row] << 32 | row;
        is_sorted &= count == 0 || entries[count - 1] < entries[count];
        count++;
    }
    if (!is_sorted) qsort(entries, count, sizeof *entries, compare_entries);
    for (uint32_t i = 1, alike = 1; i < count; i++) {
        alike = entries[i] >> 32 == entries[i - 1] >> 32 ? alike + 1 : 1;
        most_alike = WEIR_MAX(most_alike, alike);
    }
    *out = (id_index){entries, count, most_alike};
    return true;
}

/* The first entry whose id is not below `id`. With ids that have no gaps, it is entry `id`. */
static uint32_t find_id(const id_index *index, uint32_t id)
{
    if (index->most_alike == 1 && id < index->count && index->entries[id] >> 32 == id) return id;
    uint32_t low = 0;
    for (uint32_t high = index->count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (index->entries[middle] >> 32 < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static weir_status join(admission *a, weir_otap_table_id id)
{
    weir_otap_table_id parent = weir_otap_schemas[id].parent;
    weir_otap_table *table = &a->batch->tables[id];
    id_index index;
    if (!index_ids(&a->arena, a->ids[parent], a->batch->tables[parent].rows, &index))
        return weir_fail_memory(a->err);
    uint64_t most = (uint64_t)table->rows * index.most_alike;
    WEIR_TRY(weir_ipc_spend(
        a->context, (uint64_t)weir_otap_table_size(table) * (index.most_alike - 1), a->err));
    if (most > INT32_MAX) return weir_array_fail_too_large(a->err);

    uint32_t *rows = WEIR_ARENA_ARRAY(&a->arena, uint32_t, most * 2), count = 0;
    if (rows == NULL) return weir_fail_memory(a->err);
    uint32_t *parents = rows + most;
    const uint32_t *wanted = weir_otap_parents(table);
    for (uint32_t row = 0; row < table->rows; row++) {
        for (uint32_t at = find_id(&index, wanted[row]);
             at < index.count && index.entries[at] >> 32 == wanted[row]; at++) {
            rows[count] = row;
            parents[count++] = (uint32_t)index.entries[at];
        }
    }
    if (count != table->rows || index.most_alike > 1) WEIR_TRY(keep_rows(a, id, rows, count));
    return set_parents(a, table, parents);
}

static bool are_row_numbers(const uint32_t *ids, uint32_t rows)
{
    uint32_t differences = 0;
    for (uint32_t row = 0; row < rows; row++)
        differences |= ids[row] ^ row;
    return differences == 0;
}

static weir_status check_points(const admission *a, weir_otap_table_id id)
{
    const weir_otap_table *points = &a->batch->tables[id];
    const weir_array *types = a->batch->tables[WEIR_OTAP_METRICS].columns[WEIR_OTAP_METRIC_TYPE];
    for (uint32_t row = 0; row < points->rows; row++)
        if (weir_otap_metric(weir_array_word(types, weir_otap_parents(points)[row]))->points != id)
            return weir_fail(a->err, WEIR_INVALID, "a point belongs to a metric of another type");
    return WEIR_OK;
}

static weir_status admit_table(admission *a, weir_otap_table_id id)
{
    const weir_otap_table_schema *schema = &weir_otap_schemas[id];
    weir_otap_table *table = &a->batch->tables[id];
    WEIR_TRY(check_cells(a, id));
    if (schema->kind != WEIR_OTAP_KIND_ATTRIBUTES) {
        uint32_t *ids;
        WEIR_TRY(decode_ids(a, id, &ids));
        a->ids[id] = ids;
    }
    if (schema->kind == WEIR_OTAP_KIND_ROOT) return form_groups(a, table);

    uint32_t largest = 0, parent_rows = a->batch->tables[schema->parent].rows;
    WEIR_TRY(decode_parents(a, id, &largest));
    if (largest >= parent_rows || !are_row_numbers(a->ids[schema->parent], parent_rows))
        WEIR_TRY(join(a, id));
    return schema->kind == WEIR_OTAP_KIND_POINTS ? check_points(a, id) : WEIR_OK;
}

weir_status weir_otap_admit(weir_otap_batch *batch, const weir_otap_id_coding *codings,
                            uint32_t max_depth, weir_ipc_context *context, weir_error *err)
{
    admission a = {batch, codings, max_depth, context, weir_arena_on(batch->base.pool), err};
    weir_status status = WEIR_OK;
    for (weir_otap_table_id id = WEIR_OTAP_LOGS; id < WEIR_OTAP_TABLE_COUNT && status == WEIR_OK;
         id++) {
        if (batch->tables[id].rows > 0) status = admit_table(&a, id);
        if (status != WEIR_OK) weir_fail_within(err, status, "%s", weir_otap_schemas[id].name);
    }
    weir_arena_release(&a.arena);
    return status;
}
