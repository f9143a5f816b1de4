/* Each column in its metric's unit is replaced by a plain copy, which is scaled in place. */
#include "pdata/otap/scale.h"

#include "arrow/select.h"
#include "pdata/batch_ops.h"

static void scale_slot(weir_arrow_type type, char *slot, double factor)
{
    if (type == WEIR_ARROW_F64)
        weir_store_double(slot, weir_load_double(slot) * factor);
    else
        weir_store_u64(slot, (uint64_t)weir_scale_integer((int64_t)weir_load_u64(slot), factor));
}

static weir_status scale_column(weir_otap_work *work, weir_array **column, const uint8_t *mask,
                                double factor)
{
    bool is_list = (*column)->type == WEIR_ARROW_LIST;
    weir_array *array = NULL;
    if (is_list) {
        array = weir_array_clone(work->pool, *column);
        if (array == NULL) return weir_fail_memory(work->err);
    } else {
        WEIR_TRY(weir_array_expand(work->pool, *column, &array, work->err));
    }
    weir_array_replace(column, array);
    if (array == NULL) return WEIR_OK;

    weir_array **numbers = is_list ? &array->items : column;
    char *slots = weir_array_unshare(work->pool, numbers);
    if (slots == NULL) return weir_fail_memory(work->err);
    array = *column;
    for (uint32_t row = 0; row < array->length; row++) {
        if (!mask[row] || !weir_array_is_valid(array, row)) continue;
        size_t first = is_list ? weir_array_offsets(array)[row] : row;
        size_t end = is_list ? weir_array_offsets(array)[row + 1] : row + 1;
        for (size_t i = first; i < end; i++)
            scale_slot((*numbers)->type, slots + i * sizeof(double), factor);
    }
    return WEIR_OK;
}

weir_status weir_otap_scale(weir_otap_work *work, weir_otap_batch *batch, weir_otap_table_id parent,
                            const uint8_t *parent_mask, double factor)
{
    for (weir_otap_table_id id = parent + 1; id < WEIR_OTAP_TABLE_COUNT; id++) {
        const weir_otap_table_schema *schema = &weir_otap_schemas[id];
        weir_otap_table *table = &batch->tables[id];
        if (schema->parent != parent || table->rows == 0 ||
            schema->kind == WEIR_OTAP_KIND_ATTRIBUTES || id == WEIR_OTAP_EXPONENTIAL_POINTS)
            continue;
        uint8_t *mask = WEIR_ARENA_ARRAY(&work->arena, uint8_t, table->rows);
        if (mask == NULL) return weir_fail_memory(work->err);
        for (uint32_t row = 0; row < table->rows; row++)
            mask[row] = parent_mask == NULL || parent_mask[weir_otap_parents(table)[row]];
        for (size_t i = 0; i < schema->column_count; i++)
            if ((schema->columns[i].flags & WEIR_OTAP_MEASURE) != 0 && table->columns[i] != NULL)
                WEIR_TRY(scale_column(work, &table->columns[i], mask, factor));
        WEIR_TRY(weir_otap_scale(work, batch, id, mask, factor));
    }
    return WEIR_OK;
}
