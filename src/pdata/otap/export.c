#include "pdata/otap/export.h"

#include "pdata/otap/layout.h"
#include "pdata/otap/outgoing.h"

static weir_status export_table(weir_pool *pool, const weir_otap_table *tables,
                                weir_otap_table_id id, weir_otap_exported *out, weir_error *err)
{
    weir_otap_slot slots[WEIR_OTAP_MAX_SLOTS];
    size_t count;
    weir_status status = weir_otap_list_slots(pool, tables, id, true, slots, &count, err);
    weir_otap_record record = {0};
    for (size_t i = 0; i < count && status == WEIR_OK; i++) {
        if (slots[i].array == NULL) continue;
        weir_ipc_field *leaf = &record.fields[weir_otap_record_add(&record, &slots[i], 0)];
        if (weir_str_is(leaf->name, "id") || weir_str_is(leaf->name, "parent_id"))
            leaf->encoding = WEIR_STR("plain");
    }
    *out = (weir_otap_exported){weir_otap_schemas[id].name, weir_otap_schemas[id].payload_type};
    if (status == WEIR_OK)
        status = weir_arrow_export(pool, record.fields, record.arrays, record.count,
                                   tables[id].rows, &out->schema, &out->array, err);
    for (size_t i = 0; i < count; i++)
        weir_array_unref(slots[i].array);
    return status;
}

weir_status weir_otap_export(weir_batch *batch, weir_otap_exported *out, size_t *count,
                             weir_error *err)
{
    *count = 0;
    weir_batch *converted;
    WEIR_TRY(weir_batch_convert(batch, WEIR_FORM_OTAP, NULL, &converted, err));
    weir_arena arena = weir_arena_on(batch->pool);
    weir_otap_cleaning cleaning = {&arena, .err = err};
    weir_otap_dialect dialect = {.has_metric_metadata = true, .has_whole_ids = true};
    weir_otap_table tables[WEIR_OTAP_TABLE_COUNT] = {0};
    weir_status status =
        weir_otap_arrange(weir_otap_batch_of(converted), &cleaning, dialect, tables);
    weir_arena_release(&arena);
    weir_batch_unref(converted);

    for (weir_otap_table_id id = WEIR_OTAP_LOGS; id < WEIR_OTAP_TABLE_COUNT && status == WEIR_OK;
         id++) {
        if (tables[id].rows == 0) continue;
        status = export_table(batch->pool, tables, id, &out[*count], err);
        *count += status == WEIR_OK;
    }
    for (size_t id = 0; id < WEIR_OTAP_TABLE_COUNT; id++)
        weir_otap_table_release(&tables[id]);
    while (status != WEIR_OK && *count > 0) {
        weir_otap_exported *table = &out[--*count];
        table->schema.release(&table->schema);
        table->array.release(&table->array);
    }
    return status;
}
