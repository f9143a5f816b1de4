/* Editing a batch of tables. The result starts out sharing every array with its input, and an edit
 * replaces only those that it changes.
 *
 * New values are first made into columns of their own, the patch. Setting a field or a value joins
 * the patch to the old column and picks each row from one or the other; setting an attribute drops
 * the rows that had the key and adds the patch's. Overwritten text may stay in a dictionary, where
 * no row uses it, and so the stream encoder leaves it out. */
#include "arrow/builder.h"
#include "arrow/select.h"
#include "pdata/otap/column_read.h"
#include "pdata/otap/column_write.h"
#include "pdata/otap/query.h"
#include "pdata/otap/scale.h"

/* The part of an edit that falls on one table: its mask and values start at that table's rows. */
typedef struct change {
    weir_otap_work *work;
    const uint8_t *mask;
    weir_vector values;
} change;

static inline bool is_chosen(const uint8_t *mask, uint32_t row)
{
    return mask == NULL || mask[row] != 0;
}

static weir_vector constant(weir_arena *arena, weir_str text, uint32_t rows)
{
    weir_vector vector = {0};
    uint32_t *keys = weir_arena_zeroed(arena, rows, sizeof *keys);
    if (keys == NULL || !weir_vector_create(arena, 1, &vector)) return (weir_vector){0};
    weir_vector_set(&vector, 0, weir_value_bytes(WEIR_TYPE_STRING, text));
    vector.rows = rows;
    vector.keys = keys;
    return vector;
}

/* ---- Patches ---- */

/* The distinct entries that chosen rows are given, as columns. */
typedef struct patch {
    weir_otap_table table;
    uint32_t *rows; /* For each chosen row, in order, its row in `table`. */
    uint32_t chosen;
} patch;

static weir_status make_patch(const change *ch, uint32_t rows,
                              const weir_otap_column_schema *columns, size_t count, patch *out)
{
    weir_arena *arena = &ch->work->arena;
    uint32_t *entries = WEIR_ARENA_ARRAY(arena, uint32_t, rows);
    uint32_t *known = weir_arena_zeroed(arena, ch->values.size, sizeof *known); /* Its row + 1. */
    out->rows = WEIR_ARENA_ARRAY(arena, uint32_t, rows);
    if (entries == NULL || known == NULL || out->rows == NULL)
        return weir_fail_memory(ch->work->err);

    for (uint32_t row = 0; row < rows; row++) {
        if (!is_chosen(ch->mask, row)) continue;
        uint32_t entry = ch->values.keys != NULL ? ch->values.keys[row] : row;
        if (known[entry] == 0) {
            entries[out->table.rows++] = entry;
            known[entry] = out->table.rows;
        }
        out->rows[out->chosen++] = known[entry] - 1;
    }
    weir_vector used = ch->values;
    used.rows = out->table.rows;
    used.keys = entries;
    return weir_otap_write_columns(ch->work, columns, count, &used, out->table.columns);
}

/* Replaces `*array`, which has `rows` rows, by the rows `picks` of it and `added` joined. */
static weir_status join(weir_otap_work *work, weir_array **array, uint32_t rows,
                        const weir_array *added, uint32_t added_rows, const uint32_t *picks,
                        uint32_t count)
{
    const weir_array *parts[] = {*array, added};
    weir_array *joined, *picked;
    WEIR_TRY(weir_array_concat(work->pool, parts, (uint32_t[]){rows, added_rows}, 2, &joined,
                               work->err));
    weir_status status = weir_array_take(work->pool, joined, picks, count, &picked, work->err);
    weir_array_unref(joined);
    if (status == WEIR_OK) weir_array_replace(array, picked);
    return status;
}

static weir_status overlay(const change *ch, const patch *p, uint32_t rows, weir_array **arrays,
                           size_t count)
{
    weir_otap_work *work = ch->work;
    if (p->chosen == rows) {
        for (size_t i = 0; i < count; i++) {
            weir_array_replace(&arrays[i], NULL);
            WEIR_TRY(weir_array_take(work->pool, p->table.columns[i], p->rows, rows, &arrays[i],
                                     work->err));
        }
        return WEIR_OK;
    }
    uint32_t *picks = WEIR_ARENA_ARRAY(&work->arena, uint32_t, rows);
    if (picks == NULL) return weir_fail_memory(work->err);
    for (uint32_t row = 0, chosen = 0; row < rows; row++)
        picks[row] = is_chosen(ch->mask, row) ? rows + p->rows[chosen++] : row;
    for (size_t i = 0; i < count; i++)
        WEIR_TRY(join(work, &arrays[i], rows, p->table.columns[i], p->table.rows, picks, rows));
    return WEIR_OK;
}

/* Sets the `count` columns from `first` on, in the chosen rows. */
static weir_status set_columns(const change *ch, const weir_otap_table_schema *schema,
                               weir_otap_table *table, size_t first, size_t count)
{
    patch p = {0};
    weir_status status = make_patch(ch, table->rows, &schema->columns[first], count, &p);
    if (status == WEIR_OK && p.chosen > 0)
        status = overlay(ch, &p, table->rows, &table->columns[first], count);
    weir_otap_table_release(&p.table);
    return status;
}

static weir_status set_field(const change *ch, const weir_otap_table_schema *schema,
                             weir_otap_table *table, weir_field field)
{
    int index = weir_otap_field_column(schema, field);
    if (index < 0 || field == WEIR_FIELD_METRIC_TYPE) return WEIR_OK;
    size_t count = field == WEIR_FIELD_BODY    ? WEIR_OTAP_VALUE_COLUMNS
                   : field == WEIR_FIELD_VALUE ? 2
                                               : 1;
    return set_columns(ch, schema, table, (size_t)index, count);
}

/* ---- Attributes ---- */

static const weir_otap_table_schema *const attribute_schema =
    &weir_otap_schemas[WEIR_OTAP_LOG_ATTRS];

/* Some rows of a table, in rising order. */
typedef struct row_list {
    uint32_t *rows;
    uint32_t count;
} row_list;

/* The attributes with this key whose parents are chosen. */
static bool find_attributes(weir_arena *arena, const weir_otap_table *table, weir_str key,
                            const uint8_t *parent_mask, row_list *out)
{
    uint32_t found;
    if (!weir_otap_find_key(table, key, arena, &out->rows, &found)) return false;
    const uint32_t *parents = weir_otap_parents(table);
    out->count = 0;
    for (uint32_t i = 0; i < found; i++)
        if (is_chosen(parent_mask, parents[out->rows[i]])) out->rows[out->count++] = out->rows[i];
    return true;
}

static bool list_chosen(weir_arena *arena, uint32_t rows, const uint8_t *mask, row_list *out)
{
    *out = (row_list){WEIR_ARENA_ARRAY(arena, uint32_t, rows), 0};
    if (out->rows == NULL) return false;
    for (uint32_t row = 0; row < rows; row++)
        if (is_chosen(mask, row)) out->rows[out->count++] = row;
    return true;
}

/* Lists the rows that are not in `dropped`, and leaves room for `extra` more. */
static bool list_others(weir_arena *arena, uint32_t rows, row_list dropped, uint32_t extra,
                        row_list *out)
{
    *out = (row_list){WEIR_ARENA_ARRAY(arena, uint32_t, (size_t)rows + extra), 0};
    if (out->rows == NULL) return false;
    for (uint32_t row = 0, next = 0; row < rows; row++) {
        if (next < dropped.count && dropped.rows[next] == row)
            next++;
        else
            out->rows[out->count++] = row;
    }
    return true;
}

static weir_status drop_rows(weir_otap_work *work, weir_otap_table *table, row_list dropped)
{
    if (dropped.count == 0) return WEIR_OK;
    row_list kept;
    if (!list_others(&work->arena, table->rows, dropped, 0, &kept))
        return weir_fail_memory(work->err);
    weir_otap_table taken = {0};
    weir_status status =
        weir_otap_table_take(work->pool, table, kept.rows, kept.count, NULL, &taken, work->err);
    weir_otap_table_release(table);
    *table = taken;
    return status;
}

static weir_status remove_attribute(const change *ch, weir_otap_table *table, weir_str key)
{
    row_list found;
    if (!find_attributes(&ch->work->arena, table, key, ch->mask, &found))
        return weir_fail_memory(ch->work->err);
    return drop_rows(ch->work, table, found);
}

static weir_status remove_each(const change *ch, weir_otap_table *table)
{
    row_list chosen;
    if (!list_chosen(&ch->work->arena, table->rows, ch->mask, &chosen))
        return weir_fail_memory(ch->work->err);
    return drop_rows(ch->work, table, chosen);
}

/* Replaces the chosen parents' attributes of this key by the patch, which lacks only the key. */
static weir_status add_patch(const change *ch, patch *p, uint32_t parent_count,
                             weir_otap_table *table, weir_str key)
{
    weir_otap_work *work = ch->work;
    row_list replaced, picks;
    weir_vector keys = constant(&work->arena, key, p->table.rows);
    if (keys.size == 0 || !find_attributes(&work->arena, table, key, ch->mask, &replaced) ||
        !list_others(&work->arena, table->rows, replaced, p->chosen, &picks))
        return weir_fail_memory(work->err);
    WEIR_TRY(weir_otap_write_columns(work, &attribute_schema->columns[WEIR_OTAP_ATTR_KEY], 1, &keys,
                                     &p->table.columns[WEIR_OTAP_ATTR_KEY]));

    void *room;
    weir_array *parents =
        weir_array_fixed(work->pool, WEIR_ARROW_U32, picks.count + p->chosen, &room);
    if (parents == NULL) return weir_fail_memory(work->err);
    uint32_t *new_parents = room;
    for (uint32_t i = 0; i < picks.count; i++)
        new_parents[i] = weir_otap_parents(table)[picks.rows[i]];
    for (uint32_t parent = 0, chosen = 0; parent < parent_count; parent++) {
        if (!is_chosen(ch->mask, parent)) continue;
        new_parents[picks.count] = parent;
        picks.rows[picks.count++] = table->rows + p->rows[chosen++];
    }
    weir_array_replace(&table->parents, parents);

    for (size_t i = 0; i < attribute_schema->column_count; i++)
        WEIR_TRY(join(work, &table->columns[i], table->rows, p->table.columns[i], p->table.rows,
                      picks.rows, picks.count));
    table->rows = picks.count;
    return WEIR_OK;
}

static weir_status set_attribute(const change *ch, uint32_t parent_count, weir_otap_table *table,
                                 weir_str key)
{
    patch p = {0};
    weir_status status =
        make_patch(ch, parent_count, attribute_schema->columns, WEIR_OTAP_VALUE_COLUMNS, &p);
    if (status == WEIR_OK && p.chosen > 0) status = add_patch(ch, &p, parent_count, table, key);
    weir_otap_table_release(&p.table);
    return status;
}

/* Renames a key in every row, by giving the column another dictionary. */
static weir_status rename_entries(weir_otap_work *work, weir_array **column, weir_str from,
                                  weir_str to)
{
    const weir_array *old = (*column)->dictionary;
    weir_builder builder =
        weir_builder_on(work->pool, WEIR_ARROW_UTF8, WEIR_LAYOUT_PLAIN, old->length);
    for (uint32_t entry = 0; entry < old->length; entry++) {
        weir_str key = weir_array_entry(old, entry);
        weir_builder_set_str(&builder, entry, weir_str_equal(key, from) ? to : key);
    }
    weir_array *dictionary;
    WEIR_TRY(weir_builder_finish(&builder, old->length, &dictionary, work->err));
    return weir_otap_swap_dictionary(work->pool, column, dictionary, work->err);
}

static weir_status rename_rows(weir_otap_work *work, weir_otap_table *table, row_list rows,
                               weir_str to)
{
    uint8_t *mask = weir_arena_zeroed(&work->arena, table->rows, 1);
    change ch = {work, mask, constant(&work->arena, to, table->rows)};
    if (mask == NULL || ch.values.size == 0) return weir_fail_memory(work->err);
    for (uint32_t i = 0; i < rows.count; i++)
        mask[rows.rows[i]] = 1;
    return set_columns(&ch, attribute_schema, table, WEIR_OTAP_ATTR_KEY, 1);
}

/* Lists what a rename replaces: in each parent that has a source, the attributes that already have
 * the new key and every source but the last. */
static bool find_replaced(weir_arena *arena, const weir_otap_table *table, uint32_t parent_count,
                          row_list sources, weir_str to, row_list *out)
{
    const uint32_t *parents = weir_otap_parents(table);
    uint8_t *has_source = weir_arena_zeroed(arena, parent_count, 1);
    uint8_t *replaced = weir_arena_zeroed(arena, table->rows, 1);
    if (has_source == NULL || replaced == NULL) return false;
    bool any = false;
    for (uint32_t i = sources.count; i-- > 0;) {
        uint32_t row = sources.rows[i];
        any |= replaced[row] = has_source[parents[row]];
        has_source[parents[row]] = 1;
    }
    if (!find_attributes(arena, table, to, has_source, out)) return false;
    if (!any) return true;
    for (uint32_t i = 0; i < out->count; i++)
        replaced[out->rows[i]] = 1;
    return list_chosen(arena, table->rows, replaced, out);
}

static weir_status rename_attribute(const change *ch, uint32_t parent_count, weir_otap_table *table,
                                    weir_str from, weir_str to)
{
    weir_otap_work *work = ch->work;
    row_list sources, replaced;
    if (!find_attributes(&work->arena, table, from, ch->mask, &sources))
        return weir_fail_memory(work->err);
    if (sources.count == 0 || weir_str_equal(from, to)) return WEIR_OK;
    if (!find_replaced(&work->arena, table, parent_count, sources, to, &replaced))
        return weir_fail_memory(work->err);

    weir_array **keys = &table->columns[WEIR_OTAP_ATTR_KEY];
    bool everywhere = ch->mask == NULL || memchr(ch->mask, 0, parent_count) == NULL;
    if (everywhere && *keys != NULL && (*keys)->dictionary != NULL && (*keys)->null_count == 0)
        WEIR_TRY(rename_entries(work, keys, from, to));
    else
        WEIR_TRY(rename_rows(work, table, sources, to));
    return drop_rows(work, table, replaced);
}

/* ---- Edits ---- */

static weir_status edit_table(const change *ch, weir_otap_batch *batch, weir_otap_table_id id,
                              const weir_edit *edit)
{
    const weir_otap_table_schema *schema = &weir_otap_schemas[id];
    weir_otap_table *table = &batch->tables[id], *attributes = &batch->tables[schema->attributes];
    switch (edit->kind) {
    case WEIR_EDIT_SET:
        if (edit->path.field != WEIR_FIELD_ATTRIBUTE)
            return set_field(ch, schema, table, edit->path.field);
        return set_attribute(ch, table->rows, attributes, edit->path.key);
    case WEIR_EDIT_REMOVE: return remove_attribute(ch, attributes, edit->path.key);
    case WEIR_EDIT_RENAME:
        return rename_attribute(ch, table->rows, attributes, edit->path.key, edit->text);
    case WEIR_EDIT_SET_EACH:
        return set_columns(ch, attribute_schema, attributes, 0, WEIR_OTAP_VALUE_COLUMNS);
    case WEIR_EDIT_REMOVE_EACH: return remove_each(ch, attributes);
    case WEIR_EDIT_SCALE: return weir_otap_scale(ch->work, batch, id, ch->mask, edit->factor);
    }
    return WEIR_OK;
}

/* Moves the change on to the next table of its level. */
static void skip_rows(change *ch, uint32_t rows)
{
    weir_vector *values = &ch->values;
    if (ch->mask != NULL) ch->mask += rows;
    if (values->keys != NULL) {
        values->keys += rows;
    } else if (values->size > 0) {
        *values = (weir_vector){values->rows - rows,  values->size - rows,    NULL,
                                values->types + rows, values->lengths + rows, values->words + rows};
    }
}

static weir_status apply(weir_otap_work *work, weir_otap_batch *batch, const weir_edit *edit)
{
    bool each = edit->kind == WEIR_EDIT_SET_EACH || edit->kind == WEIR_EDIT_REMOVE_EACH;
    change ch = {work, edit->mask, edit->values};
    WEIR_OTAP_EACH_TABLE (id, batch->base.signal, edit->path.level) {
        uint32_t rows = batch->tables[each ? weir_otap_schemas[id].attributes : id].rows;
        if (rows == 0) continue;
        WEIR_TRY(edit_table(&ch, batch, id, edit));
        skip_rows(&ch, rows);
    }
    return WEIR_OK;
}

weir_status weir_otap_edit(weir_batch *batch, const weir_edit *edits, size_t count,
                           weir_batch **out, weir_error *err)
{
    *out = NULL;
    weir_otap_batch *edited = weir_otap_batch_clone(weir_otap_batch_of(batch));
    if (edited == NULL) return weir_fail_memory(err);

    weir_otap_work work = {.pool = batch->pool, .arena = weir_arena_on(batch->pool), .err = err};
    weir_status status = WEIR_OK;
    for (size_t i = 0; i < count && status == WEIR_OK; i++) {
        status = apply(&work, edited, &edits[i]);
        weir_arena_release(&work.arena);
    }
    if (status == WEIR_OK)
        *out = weir_otap_batch_seal(edited);
    else
        weir_batch_unref(&edited->base);
    return status;
}
