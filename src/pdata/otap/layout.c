#include "pdata/otap/layout.h"

#include "arrow/select.h"
#include "pdata/otap/cells.h"

typedef struct listing {
    weir_pool *pool;
    bool has_whole_ids;
    weir_otap_slot *slots;
    size_t *count;
    weir_error *err;
} listing;

static weir_otap_slot *add_slot(const listing *l, weir_otap_slot slot)
{
    WEIR_ASSERT(*l->count < WEIR_OTAP_MAX_SLOTS);
    l->slots[*l->count] = slot;
    return &l->slots[(*l->count)++];
}

static weir_arrow_type id_type(const weir_otap_table_schema *schema)
{
    return schema->id_bytes == sizeof(uint16_t) ? WEIR_ARROW_U16 : WEIR_ARROW_U32;
}

static weir_otap_slot *add_column(const listing *l, const weir_otap_column_schema *column)
{
    /* df_engine refuses 8-bit keys on the columns of a value. */
    uint8_t key_bytes = column->coding == WEIR_OTAP_AS_ANY_VALUE ? 2 : 1;
    return add_slot(l, (weir_otap_slot){column->group, column->name,
                                        weir_otap_arrow_type(column->type), column->flags,
                                        column->flags & WEIR_OTAP_DICTIONARY ? key_bytes : 0});
}

/* Ids are row numbers, so as deltas they are 0, 1, 1, 1... */
static weir_status add_ids(const listing *l, const weir_otap_table_schema *schema,
                           const weir_otap_table *table)
{
    weir_otap_slot *slot = add_slot(l, (weir_otap_slot){NULL, "id", id_type(schema)});
    void *ids;
    slot->array = weir_array_fixed(l->pool, slot->type, table->rows, &ids);
    if (slot->array == NULL) return weir_fail_memory(l->err);
    /* A word holds four short ids or two long ones. */
    bool is_short = slot->type == WEIR_ARROW_U16;
    uint64_t ones = is_short ? 0x0001000100010001 : 0x0000000100000001;
    uint64_t whole = is_short ? 0x0003000200010000 : 0x0000000100000000;
    for (size_t at = 0, size = slot->array->values.len; at < size; at += sizeof ones) {
        weir_store_u64((char *)ids + at, l->has_whole_ids ? whole : ones - (at == 0));
        whole += ones * (is_short ? 4 : 2);
    }
    if (table->arrived_ids != NULL) weir_array_share_arrived(slot->array, table->arrived_ids);
    return WEIR_OK;
}

/* Text is given a dictionary first, so that only its keys are repeated. */
static weir_status repeat_column(const listing *l, weir_array *column, const uint32_t *of_row,
                                 uint32_t rows, weir_array **out)
{
    weir_status status = WEIR_OK;
    if (weir_array_ref(column) == NULL) return WEIR_OK;
    if (column->dictionary == NULL && weir_arrow_has_bytes(column->type))
        status = weir_otap_intern_column(l->pool, &column, l->err);
    if (status == WEIR_OK) status = weir_array_take(l->pool, column, of_row, rows, out, l->err);
    weir_array_unref(column);
    return status;
}

/* Repeats a group's id and columns on each root row. `of_row` gives each row's group. */
static weir_status add_group(const listing *l, const weir_otap_table *tables, weir_otap_table_id id,
                             const uint32_t *of_row, uint32_t rows)
{
    const weir_otap_table_schema *schema = &weir_otap_schemas[id];
    weir_otap_slot *slot = add_slot(l, (weir_otap_slot){schema->name, "id", WEIR_ARROW_U16});
    void *values;
    slot->array = weir_array_fixed(l->pool, WEIR_ARROW_U16, rows, &values);
    if (slot->array == NULL) return weir_fail_memory(l->err);
    uint16_t *ids = values;
    for (uint32_t row = 0, before = 0; row < rows; row++) {
        ids[row] = (uint16_t)(of_row[row] - before);
        before = l->has_whole_ids ? 0 : of_row[row];
    }

    for (size_t i = 0; i < schema->column_count; i++) {
        slot = add_column(l, &schema->columns[i]);
        WEIR_TRY(repeat_column(l, tables[id].columns[i], of_row, rows, &slot->array));
    }
    return WEIR_OK;
}

static weir_status add_groups(const listing *l, const weir_otap_table *tables,
                              const weir_otap_table *root)
{
    weir_array *resources;
    WEIR_TRY(weir_array_take(l->pool, tables[WEIR_OTAP_SCOPES].parents, weir_otap_parents(root),
                             root->rows, &resources, l->err));
    weir_status status = add_group(l, tables, WEIR_OTAP_RESOURCES,
                                   (const uint32_t *)resources->values.ptr, root->rows);
    weir_array_unref(resources);
    WEIR_TRY(status);
    return add_group(l, tables, WEIR_OTAP_SCOPES, weir_otap_parents(root), root->rows);
}

weir_status weir_otap_list_slots(weir_pool *pool, const weir_otap_table *tables,
                                 weir_otap_table_id id, bool has_whole_ids, weir_otap_slot *slots,
                                 size_t *count, weir_error *err)
{
    const weir_otap_table_schema *schema = &weir_otap_schemas[id];
    const weir_otap_table *table = &tables[id];
    listing l = {pool, has_whole_ids, slots, count, err};
    *count = 0;
    if (schema->kind != WEIR_OTAP_KIND_ATTRIBUTES) WEIR_TRY(add_ids(&l, schema, table));
    if (schema->kind == WEIR_OTAP_KIND_ROOT)
        WEIR_TRY(add_groups(&l, tables, table));
    else
        add_slot(&l,
                 (weir_otap_slot){NULL, "parent_id", id_type(&weir_otap_schemas[schema->parent]),
                                  WEIR_OTAP_REQUIRED, .array = weir_array_ref(table->parents)});
    for (size_t i = 0; i < schema->column_count; i++)
        add_column(&l, &schema->columns[i])->array = weir_array_ref(table->columns[i]);
    return WEIR_OK;
}

static void add_field(weir_otap_record *record, const char *name, weir_arrow_type type,
                      unsigned depth, const weir_array *array)
{
    record->arrays[record->count] = array;
    record->fields[record->count++] =
        (weir_ipc_field){weir_str_of(name), type, (uint8_t)depth, .is_nullable = true};
}

size_t weir_otap_record_add(weir_otap_record *record, const weir_otap_slot *slot, uint8_t key_bytes)
{
    bool opens = slot->group != NULL &&
                 (record->open_group == NULL || strcmp(slot->group, record->open_group) != 0);
    record->open_group = slot->group;
    unsigned depth = slot->group != NULL;
    if (slot->flags & WEIR_OTAP_ITEM) {
        if (opens) add_field(record, slot->group, WEIR_ARROW_LIST, 0, slot->array);
        if (opens) add_field(record, "item", WEIR_ARROW_STRUCT, 1, NULL);
        add_field(record, slot->name, slot->type, 2, slot->array->items);
        return record->count - 1;
    }
    if (opens) add_field(record, slot->group, WEIR_ARROW_STRUCT, 0, NULL);
    if (slot->flags & WEIR_OTAP_LIST) {
        add_field(record, slot->name, WEIR_ARROW_LIST, depth, slot->array);
        add_field(record, "item", slot->type, depth + 1, slot->array->items);
        return record->count - 1;
    }
    add_field(record, slot->name, slot->type, depth, slot->array);
    record->fields[record->count - 1].key_bytes = key_bytes;
    record->fields[record->count - 1].is_nullable = !(slot->flags & WEIR_OTAP_REQUIRED);
    return record->count - 1;
}
