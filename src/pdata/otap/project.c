/* Reading a batch of tables for a query. */
#include "pdata/otap/column_read.h"
#include "pdata/otap/query.h"

/* The rows of a level; or, with `attributes`, the attributes of those. */
static uint32_t count_rows(const weir_otap_batch *batch, weir_level level, bool attributes)
{
    uint32_t count = 0;
    WEIR_OTAP_EACH_TABLE (id, batch->base.signal, level)
        count += batch->tables[attributes ? weir_otap_schemas[id].attributes : id].rows;
    return count;
}

/* The same rows, each with its parent. */
static bool list_parents(const weir_otap_batch *batch, weir_level level, bool attributes,
                         weir_arena *arena, weir_rows *out)
{
    *out = (weir_rows){count_rows(batch, level, attributes), NULL};
    if (level == WEIR_LEVEL_RESOURCE && !attributes) return true;

    uint32_t *parents = NULL, filled = 0, first_parent = 0;
    WEIR_OTAP_EACH_TABLE (id, batch->base.signal, level) {
        weir_otap_table_id listed = attributes ? weir_otap_schemas[id].attributes : id;
        const weir_otap_table *table = &batch->tables[listed];
        const uint32_t *own = weir_otap_parents(table);
        if (table->rows == out->count && first_parent == 0 && own != NULL) {
            out->parents = own;
            return true;
        }
        if (parents == NULL) parents = WEIR_ARENA_ARRAY(arena, uint32_t, out->count);
        if (parents == NULL) return false;
        for (uint32_t row = 0; row < table->rows; row++)
            parents[filled++] = first_parent + own[row];
        if (attributes || level == WEIR_LEVEL_EXEMPLAR) /* The next has another parent table. */
            first_parent += batch->tables[weir_otap_schemas[listed].parent].rows;
    }
    out->parents = parents;
    return true;
}

weir_status weir_otap_rows(weir_batch *batch, weir_level level, weir_arena *arena, weir_rows *out,
                           weir_error *err)
{
    return list_parents(weir_otap_batch_of(batch), level, false, arena, out)
               ? WEIR_OK
               : weir_fail_memory(err);
}

static bool read_attribute(weir_otap_reading *reading, const weir_otap_table *attributes,
                           uint32_t parent_count, weir_str key)
{
    uint32_t *found, count;
    if (!weir_otap_find_key(attributes, key, reading->arena, &found, &count)) return false;
    if (count == 0) {
        weir_otap_read_constant(reading, (weir_value){0}, parent_count);
        return true;
    }
    uint32_t *rows = WEIR_ARENA_ARRAY(reading->arena, uint32_t, parent_count);
    if (rows == NULL) return false;
    memset(rows, 0xff, parent_count * sizeof *rows); /* WEIR_OTAP_NO_ROW */
    const uint32_t *parents = weir_otap_parents(attributes);
    for (uint32_t i = 0; i < count; i++)
        rows[parents[found[i]]] = found[i];
    return weir_otap_read_values(reading, attributes, rows, parent_count);
}

static void read_numbers(weir_otap_reading *reading, const weir_otap_table *table)
{
    const weir_array *integers = table->columns[WEIR_OTAP_NUMBER_INT];
    const weir_array *doubles = table->columns[WEIR_OTAP_NUMBER_DOUBLE];
    for (uint32_t row = 0; row < table->rows; row++) {
        weir_value value = {0};
        if (weir_array_is_valid(integers, row))
            value = weir_value_integer(WEIR_TYPE_INT, (int64_t)weir_array_word(integers, row));
        else if (weir_array_is_valid(doubles, row))
            value = weir_value_integer(WEIR_TYPE_DOUBLE, (int64_t)weir_array_word(doubles, row));
        weir_otap_read_one(reading, value);
    }
}

static weir_type type_of(const weir_otap_column_schema *column)
{
    switch (column->type) {
    case WEIR_OTAP_BOOL: return WEIR_TYPE_BOOL;
    case WEIR_OTAP_TIMESTAMP: return WEIR_TYPE_TIMESTAMP;
    case WEIR_OTAP_DURATION: return WEIR_TYPE_DURATION;
    case WEIR_OTAP_UTF8: return WEIR_TYPE_STRING;
    case WEIR_OTAP_SPAN_ID:
    case WEIR_OTAP_TRACE_ID: return WEIR_TYPE_BYTES;
    default: return WEIR_TYPE_INT;
    }
}

/* What a field reads as when it is unset or zero. */
static weir_value unset_value(const weir_otap_column_schema *column)
{
    weir_type type = type_of(column);
    switch (column->field) {
    case WEIR_FIELD_DROPPED_ATTRIBUTES:
    case WEIR_FIELD_DROPPED_EVENTS:
    case WEIR_FIELD_DROPPED_LINKS:
    case WEIR_FIELD_METRIC_TYPE:
    case WEIR_FIELD_IS_MONOTONIC: return weir_value_integer(type, 0);
    default: break;
    }
    bool is_time = type == WEIR_TYPE_TIMESTAMP || type == WEIR_TYPE_DURATION;
    return is_time ? weir_value_integer(type, 0) : (weir_value){0};
}

/* Makes the field missing in the metrics, just read, whose type does not have it. */
static void hide_by_metric_type(weir_otap_reading *reading, const weir_otap_table *metrics,
                                weir_field field)
{
    for (uint32_t row = 0; row < metrics->rows; row++) {
        uint64_t type = weir_array_word(metrics->columns[WEIR_OTAP_METRIC_TYPE], row);
        if (!weir_otap_metric_has(weir_otap_metric(type), field)) reading->keys[row] = 0;
    }
}

static bool read_path(weir_otap_reading *reading, const weir_otap_batch *batch,
                      weir_otap_table_id id, const weir_path *path)
{
    const weir_otap_table_schema *schema = &weir_otap_schemas[id];
    const weir_otap_table *table = &batch->tables[id];
    if (path->field == WEIR_FIELD_ATTRIBUTE)
        return read_attribute(reading, &batch->tables[schema->attributes], table->rows, path->key);

    int index = weir_otap_field_column(schema, path->field);
    if (index < 0) {
        weir_otap_read_constant(reading, (weir_value){0}, table->rows);
    } else if (path->field == WEIR_FIELD_BODY) {
        return weir_otap_read_values(reading, table, NULL, table->rows);
    } else if (path->field == WEIR_FIELD_VALUE) {
        read_numbers(reading, table);
    } else {
        const weir_otap_column_schema *column = &schema->columns[index];
        if (!weir_otap_read_column(reading, table->columns[index], table->rows, type_of(column),
                                   unset_value(column)))
            return false;
        if (column->within == WEIR_OTAP_WITHIN_DATA)
            hide_by_metric_type(reading, table, path->field);
    }
    return true;
}

weir_status weir_otap_project(weir_batch *batch, const weir_path *paths, size_t count,
                              weir_arena *arena, weir_vector *out, weir_error *err)
{
    const weir_otap_batch *tables = weir_otap_batch_of(batch);
    for (size_t i = 0; i < count; i++) {
        weir_otap_reading reading;
        if (!weir_otap_reading_start(&reading, arena, count_rows(tables, paths[i].level, false)))
            return weir_fail_memory(err);
        WEIR_OTAP_EACH_TABLE (id, batch->signal, paths[i].level)
            if (!read_path(&reading, tables, id, &paths[i])) return weir_fail_memory(err);
        out[i] = reading.vector;
    }
    return WEIR_OK;
}

weir_status weir_otap_attributes(weir_batch *batch, weir_level level, weir_arena *arena,
                                 weir_attributes *out, weir_error *err)
{
    const weir_otap_batch *tables = weir_otap_batch_of(batch);
    weir_otap_reading keys, values;
    if (!list_parents(tables, level, true, arena, &out->rows) ||
        !weir_otap_reading_start(&keys, arena, out->rows.count) ||
        !weir_otap_reading_start(&values, arena, out->rows.count))
        return weir_fail_memory(err);

    weir_value empty_key = weir_value_bytes(WEIR_TYPE_STRING, WEIR_STR(""));
    WEIR_OTAP_EACH_TABLE (id, batch->signal, level) {
        const weir_otap_table *table = &tables->tables[weir_otap_schemas[id].attributes];
        if (!weir_otap_read_column(&keys, table->columns[WEIR_OTAP_ATTR_KEY], table->rows,
                                   WEIR_TYPE_STRING, empty_key) ||
            !weir_otap_read_values(&values, table, NULL, table->rows))
            return weir_fail_memory(err);
    }
    out->keys = keys.vector;
    out->values = values.vector;
    return WEIR_OK;
}
