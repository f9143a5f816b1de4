/* Joins batches table by table. Each batch's parents move up by the rows that came before it. */
#include "arrow/select.h"
#include "pdata/otap/tables.h"

typedef struct joining {
    weir_batch *const *batches;
    size_t count;
    const weir_array **arrays; /* Room for one from each batch, as is `lengths`. */
    uint32_t *lengths;
} joining;

static const weir_otap_table *table_of(const joining *join, size_t batch, weir_otap_table_id id)
{
    return &weir_otap_batch_of(join->batches[batch])->tables[id];
}

static void join_parents(const joining *join, weir_otap_table_id id, uint32_t *to)
{
    uint32_t shift = 0;
    for (size_t i = 0; i < join->count; i++) {
        const uint32_t *from = weir_otap_parents(table_of(join, i, id));
        for (uint32_t row = 0, rows = join->lengths[i]; row < rows; row++)
            *to++ = from[row] + shift;
        shift += table_of(join, i, weir_otap_schemas[id].parent)->rows;
    }
}

static weir_status join_table(const joining *join, weir_otap_table_id id, weir_otap_table *out,
                              weir_error *err)
{
    const weir_otap_table_schema *schema = &weir_otap_schemas[id];
    weir_pool *pool = join->batches[0]->pool;
    size_t rows = 0;
    for (size_t i = 0; i < join->count; i++)
        rows += join->lengths[i] = table_of(join, i, id)->rows;
    if (rows == 0) return WEIR_OK;
    size_t limit = schema->id_bytes == sizeof(uint16_t) ? WEIR_OTAP_MAX_ROOT_ROWS : INT32_MAX;
    if (rows > limit)
        return weir_fail(err, WEIR_TOO_LARGE, "%s would have %zu rows, and can number only %zu",
                         schema->name, rows, limit);

    out->rows = (uint32_t)rows;
    for (size_t column = 0; column < schema->column_count; column++) {
        for (size_t i = 0; i < join->count; i++)
            join->arrays[i] = table_of(join, i, id)->columns[column];
        WEIR_TRY(weir_array_concat(pool, join->arrays, join->lengths, join->count,
                                   &out->columns[column], err));
    }
    if (schema->parent == WEIR_OTAP_NO_TABLE) return WEIR_OK;
    void *parents;
    out->parents = weir_array_fixed(pool, WEIR_ARROW_U32, out->rows, &parents);
    if (out->parents == NULL) return weir_fail_memory(err);
    join_parents(join, id, parents);
    return WEIR_OK;
}

weir_status weir_otap_concat(weir_batch *const *batches, size_t count, weir_batch **out,
                             weir_error *err)
{
    *out = NULL;
    weir_otap_batch *joined = weir_otap_batch_create(batches[0]->pool, batches[0]->signal);
    if (joined == NULL) return weir_fail_memory(err);

    weir_arena arena = weir_arena_on(batches[0]->pool);
    joining join = {batches, count, WEIR_ARENA_ARRAY(&arena, const weir_array *, count),
                    WEIR_ARENA_ARRAY(&arena, uint32_t, count)};
    weir_status status = join.arrays && join.lengths ? WEIR_OK : weir_fail_memory(err);
    for (weir_otap_table_id id = 0; id < WEIR_OTAP_TABLE_COUNT && status == WEIR_OK; id++)
        status = join_table(&join, id, &joined->tables[id], err);
    weir_arena_release(&arena);

    if (status == WEIR_OK)
        *out = weir_otap_batch_seal(joined);
    else
        weir_batch_unref(&joined->base);
    return status;
}
