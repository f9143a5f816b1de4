#include "pdata/otap/tables.h"

#include "arrow/select.h"
#include "pdata/batch_ops.h"
#include "pdata/otap/convert.h"
#include "pdata/otap/query.h"

weir_arrow_type weir_otap_arrow_type(weir_otap_type type)
{
    static const weir_arrow_type types[] = {
        [WEIR_OTAP_BOOL] = WEIR_ARROW_BOOL,         [WEIR_OTAP_U8] = WEIR_ARROW_U8,
        [WEIR_OTAP_I32] = WEIR_ARROW_I32,           [WEIR_OTAP_U32] = WEIR_ARROW_U32,
        [WEIR_OTAP_I64] = WEIR_ARROW_I64,           [WEIR_OTAP_U64] = WEIR_ARROW_U64,
        [WEIR_OTAP_F64] = WEIR_ARROW_F64,           [WEIR_OTAP_TIMESTAMP] = WEIR_ARROW_TIMESTAMP,
        [WEIR_OTAP_DURATION] = WEIR_ARROW_DURATION, [WEIR_OTAP_SPAN_ID] = WEIR_ARROW_FIXED8,
        [WEIR_OTAP_TRACE_ID] = WEIR_ARROW_FIXED16,  [WEIR_OTAP_UTF8] = WEIR_ARROW_UTF8,
        [WEIR_OTAP_BINARY] = WEIR_ARROW_BINARY,
    };
    return types[type];
}

void weir_otap_table_release(weir_otap_table *table)
{
    weir_array_unref(table->parents);
    weir_array_unref(table->arrived_ids);
    for (size_t i = 0; i < WEIR_OTAP_MAX_COLUMNS; i++)
        if (table->columns[i] != NULL) weir_array_unref(table->columns[i]);
    *table = (weir_otap_table){0};
}

void weir_otap_table_share(weir_otap_table *to, const weir_otap_table *from)
{
    weir_otap_table shared = *from;
    weir_array_ref(shared.parents);
    weir_array_ref(shared.arrived_ids);
    for (size_t i = 0; i < WEIR_OTAP_MAX_COLUMNS; i++)
        weir_array_ref(shared.columns[i]);
    weir_otap_table_release(to);
    *to = shared;
}

weir_status weir_otap_table_take(weir_pool *pool, const weir_otap_table *table,
                                 const uint32_t *rows, uint32_t count, const uint32_t *new_parents,
                                 weir_otap_table *out, weir_error *err)
{
    out->rows = count;
    for (size_t i = 0; i < WEIR_OTAP_MAX_COLUMNS; i++)
        WEIR_TRY(weir_array_take(pool, table->columns[i], rows, count, &out->columns[i], err));
    if (new_parents == NULL || table->parents == NULL || count == 0)
        return weir_array_take(pool, table->parents, rows, count, &out->parents, err);

    void *values;
    out->parents = weir_array_fixed(pool, WEIR_ARROW_U32, count, &values);
    if (out->parents == NULL) return weir_fail_memory(err);
    const uint32_t *from = weir_otap_parents(table);
    uint32_t *to = values;
    for (size_t i = 0; i < count; i++)
        to[i] = new_parents[from[rows[i]]];
    return WEIR_OK;
}

weir_otap_batch *weir_otap_batch_create(weir_pool *pool, weir_signal signal)
{
    weir_otap_batch *batch = WEIR_NEW(pool, weir_otap_batch);
    if (batch == NULL) return NULL;
    batch->base = (weir_batch){
        .ops = &weir_otap_ops, .pool = pool, .refs = 1, .form = WEIR_FORM_OTAP, .signal = signal};
    return batch;
}

weir_otap_batch *weir_otap_batch_clone(const weir_otap_batch *batch)
{
    weir_otap_batch *clone = weir_otap_batch_create(batch->base.pool, batch->base.signal);
    if (clone == NULL) return NULL;
    for (size_t id = 0; id < WEIR_OTAP_TABLE_COUNT; id++)
        if (batch->tables[id].rows > 0)
            weir_otap_table_share(&clone->tables[id], &batch->tables[id]);
    return clone;
}

size_t weir_otap_table_size(const weir_otap_table *table)
{
    size_t size = weir_array_size(table->parents);
    for (size_t i = 0; i < WEIR_OTAP_MAX_COLUMNS; i++)
        if (table->columns[i] != NULL) size += weir_array_size(table->columns[i]);
    return size;
}

weir_batch *weir_otap_batch_seal(weir_otap_batch *batch)
{
    weir_batch *base = &batch->base;
    base->records = batch->tables[weir_otap_root(base->signal)].rows;
    base->items = base->signal == WEIR_METRICS ? 0 : base->records;
    base->bytes = 0;
    base->lacks_exemplars = true;
    for (size_t id = 0; id < WEIR_OTAP_TABLE_COUNT; id++) {
        const weir_otap_table *table = &batch->tables[id];
        if (table->rows == 0) continue;
        if (weir_otap_schemas[id].kind == WEIR_OTAP_KIND_POINTS) base->items += table->rows;
        if (weir_otap_schemas[id].level == WEIR_LEVEL_EXEMPLAR) base->lacks_exemplars = false;
        base->bytes += weir_otap_table_size(table);
    }
    return base;
}

static void destroy(weir_batch *base)
{
    weir_otap_batch *batch = weir_otap_batch_of(base);
    for (weir_otap_table_id id = 0; id < WEIR_OTAP_TABLE_COUNT; id++)
        if (weir_otap_signal_has(base->signal, id)) weir_otap_table_release(&batch->tables[id]);
    weir_free(batch);
}

const weir_batch_ops weir_otap_ops = {
    .destroy = destroy,
    .rows = weir_otap_rows,
    .project = weir_otap_project,
    .attributes = weir_otap_attributes,
    .take = weir_otap_take,
    .concat = weir_otap_concat,
    .edit = weir_otap_edit,
    .convert = weir_otap_to_otlp,
};
