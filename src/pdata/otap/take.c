/* Keeps some rows of a batch. The choice first rises to the parents, which go if they lose their
 * last child, and then falls through the tree, each table renumbering its children's parents. */
#include "pdata/otap/tables.h"

static uint32_t list_kept(const weir_otap_table *table, const uint8_t *mask,
                          const uint32_t *new_parents, uint32_t *kept)
{
    const uint32_t *parents = weir_otap_parents(table);
    uint32_t count = 0, rows = table->rows;
    if (mask != NULL) {
        for (uint32_t row = 0; row < rows; row++) {
            kept[count] = row;
            count +=
                mask[row] && (new_parents == NULL || new_parents[parents[row]] != WEIR_OTAP_GONE);
        }
        return count;
    }
    for (uint32_t row = 0; row < rows; row++) {
        kept[count] = row;
        count += new_parents[parents[row]] != WEIR_OTAP_GONE;
    }
    return count;
}

/* Shares the columns of a table that keeps every row. */
static weir_status renumber_parents(weir_pool *pool, const weir_otap_table *table,
                                    const uint32_t *new_parents, weir_otap_table *out,
                                    weir_error *err)
{
    weir_otap_table_share(out, table);
    if (new_parents == NULL) return WEIR_OK;
    void *values;
    weir_array_unref(out->parents);
    out->parents = weir_array_fixed(pool, WEIR_ARROW_U32, table->rows, &values);
    if (out->parents == NULL) return weir_fail_memory(err);
    const uint32_t *from = weir_otap_parents(table);
    for (uint32_t row = 0, rows = table->rows, *to = values; row < rows; row++)
        to[row] = new_parents[from[row]];
    return WEIR_OK;
}

weir_status weir_otap_table_filter(weir_arena *arena, const weir_otap_table *table,
                                   const uint8_t *mask, const uint32_t *new_parents,
                                   weir_otap_table *out, const uint32_t **new_rows, weir_error *err)
{
    if (new_rows != NULL) *new_rows = NULL;
    if (table->rows == 0) return WEIR_OK;
    if (mask == NULL && new_parents == NULL)
        return renumber_parents(arena->pool, table, NULL, out, err);

    uint32_t *kept = WEIR_ARENA_ARRAY(arena, uint32_t, table->rows);
    if (kept == NULL) return weir_fail_memory(err);
    uint32_t count = list_kept(table, mask, new_parents, kept);
    if (count == table->rows) return renumber_parents(arena->pool, table, new_parents, out, err);

    if (new_rows != NULL) {
        uint32_t *numbers = WEIR_ARENA_ARRAY(arena, uint32_t, table->rows);
        if (numbers == NULL) return weir_fail_memory(err);
        *new_rows = memset(numbers, 0xff, table->rows * sizeof *numbers);
        for (uint32_t i = 0; i < count; i++)
            numbers[kept[i]] = i;
    }
    return weir_otap_table_take(arena->pool, table, kept, count, new_parents, out, err);
}

/* Makes the mask of `parent` from those of its child tables. A row with no children stays only if
 * it is a metric. */
static bool mask_parent(const weir_otap_batch *batch, weir_otap_table_id parent, weir_arena *arena,
                        const uint8_t **masks)
{
    enum { HAS_CHILD = 1, HAS_KEPT_CHILD = 2 };
    uint32_t rows = batch->tables[parent].rows;
    uint8_t *mask = weir_arena_zeroed(arena, rows, 1);
    if (mask == NULL) return false;
    for (size_t id = parent + 1; id < WEIR_OTAP_TABLE_COUNT; id++) {
        if (masks[id] == NULL || weir_otap_schemas[id].parent != parent) continue;
        const uint32_t *parents = weir_otap_parents(&batch->tables[id]);
        for (uint32_t row = 0, end = batch->tables[id].rows; row < end;) {
            uint32_t of = parents[row];
            uint8_t kept = 0;
            for (; row < end && parents[row] == of; row++)
                kept |= masks[id][row];
            mask[of] |= HAS_CHILD | (kept != 0 ? HAS_KEPT_CHILD : 0);
        }
    }
    for (uint32_t row = 0; row < rows; row++)
        mask[row] = mask[row] > HAS_CHILD || (mask[row] == 0 && parent == WEIR_OTAP_METRICS);
    masks[parent] = mask;
    return true;
}

static weir_status take_tables(const weir_otap_batch *batch, weir_level level, const uint8_t *mask,
                               weir_arena *arena, weir_otap_batch *taken, weir_error *err)
{
    const uint8_t *masks[WEIR_OTAP_TABLE_COUNT] = {0};
    weir_otap_table_id above = WEIR_OTAP_NO_TABLE;
    WEIR_OTAP_EACH_TABLE (id, batch->base.signal, level) {
        masks[id] = mask;
        mask += batch->tables[id].rows;
        above = weir_otap_schemas[id].parent;
    }
    for (; above != WEIR_OTAP_NO_TABLE; above = weir_otap_schemas[above].parent)
        if (!mask_parent(batch, above, arena, masks)) return weir_fail_memory(err);

    const uint32_t *new_rows[WEIR_OTAP_TABLE_COUNT + 1] = {0};
    for (size_t id = 0; id < WEIR_OTAP_TABLE_COUNT; id++) {
        const weir_otap_table_schema *schema = &weir_otap_schemas[id];
        bool has_children = schema->kind != WEIR_OTAP_KIND_ATTRIBUTES;
        WEIR_TRY(weir_otap_table_filter(arena, &batch->tables[id], masks[id],
                                        new_rows[schema->parent], &taken->tables[id],
                                        has_children ? &new_rows[id] : NULL, err));
    }
    return WEIR_OK;
}

weir_status weir_otap_take(weir_batch *batch, weir_level level, const uint8_t *mask,
                           weir_batch **out, weir_error *err)
{
    *out = NULL;
    weir_otap_batch *taken = weir_otap_batch_create(batch->pool, batch->signal);
    if (taken == NULL) return weir_fail_memory(err);
    weir_arena arena = weir_arena_on(batch->pool);
    weir_status status = take_tables(weir_otap_batch_of(batch), level, mask, &arena, taken, err);
    weir_arena_release(&arena);
    if (status == WEIR_OK)
        *out = weir_otap_batch_seal(taken);
    else
        weir_batch_unref(&taken->base);
    return status;
}
