/* Each step first checks, a word or a vector at a time, whether a column is fit as it is, and only
 * otherwise rebuilds it row by row. */
#include "pdata/otap/cells.h"

#include "arrow/builder.h"
#include "arrow/scan.h"
#include "arrow/select.h"
#include "pdata/otap/cbor.h"
#include "pdata/otap/column_read.h"
#include "pdata/otap/neighbours.h"
#include "pdata/otap/text.h"

/* Calls a function that makes a new array from `*column`, and puts that in its place. */
#define REPLACE(column, function, pool, ...)                   \
    do {                                                       \
        weir_array *old_ = *(column);                          \
        weir_status made_ = function(pool, old_, __VA_ARGS__); \
        weir_array_unref(old_);                                \
        WEIR_TRY(made_);                                       \
    } while (0)

static weir_status finish_in_place(weir_builder *builder, uint32_t rows, weir_array **column,
                                   weir_error *err)
{
    weir_array_unref(*column);
    return weir_builder_finish(builder, rows, column, err);
}

weir_status weir_otap_intern_column(weir_pool *pool, weir_array **column, weir_error *err)
{
    uint32_t rows = (*column)->length;
    weir_builder builder = weir_builder_on(pool, (*column)->type, WEIR_LAYOUT_DICTIONARY, rows);
    for (uint32_t row = 0; row < rows; row++)
        weir_builder_copy(&builder, row, *column, row);
    return finish_in_place(&builder, rows, column, err);
}

/* ---- Nulls ---- */

static bool has_null_among(const weir_array *column, const uint64_t *wanted, uint32_t rows)
{
    if (column == NULL || column->null_count == 0) return column == NULL;
    uint64_t nulls = 0;
    for (size_t i = 0; i < weir_bitmap_words(rows); i++)
        nulls |=
            weir_bitmap_word(wanted, rows, i) & ~weir_bitmap_word(column->validity.ptr, rows, i);
    return nulls != 0;
}

/* Gives the zero value to each null among the `wanted` rows, which if NULL are all. */
static weir_status fill(weir_otap_cleaning *c, const weir_otap_column_schema *schema,
                        const uint64_t *wanted, uint32_t rows, weir_array **column)
{
    static const char zeros[16];
    weir_pool *pool = c->arena->pool;
    weir_array *old = *column;
    if (!has_null_among(old, wanted, rows)) return WEIR_OK;
    if (old != NULL && old->dictionary == NULL && wanted == NULL) {
        weir_array_replace(column, weir_array_clone(pool, old));
        if (*column == NULL) return weir_fail_memory(c->err);
        weir_slice_release(&(*column)->validity);
        (*column)->null_count = 0;
        return WEIR_OK;
    }
    weir_arrow_type type = weir_otap_arrow_type(schema->type);
    bool is_list = schema->flags & (WEIR_OTAP_LIST | WEIR_OTAP_ITEM);
    weir_builder builder =
        old != NULL
            ? weir_builder_like(pool, old, rows)
            : weir_builder_on(pool, type, is_list ? WEIR_LAYOUT_LIST : WEIR_LAYOUT_PLAIN, rows);
    for (uint32_t row = 0; row < rows; row++) {
        if (weir_array_is_valid(old, row))
            weir_builder_copy(&builder, row, old, row);
        else if (wanted != NULL && !weir_bit(wanted, row))
            continue;
        else if (type == WEIR_ARROW_BOOL)
            weir_builder_set_word(&builder, row, false);
        else
            weir_builder_set_str(&builder, row,
                                 (weir_str){zeros, is_list ? 0 : weir_arrow_width(type)});
    }
    return finish_in_place(&builder, rows, column, c->err);
}

static weir_status select_values(weir_otap_cleaning *c, const weir_otap_table_schema *schema,
                                 weir_otap_table *table)
{
    weir_array **columns = table->columns, **types = &columns[WEIR_OTAP_VALUE_TYPE];
    size_t words = weir_bitmap_words(table->rows);
    uint64_t *selected = WEIR_ARENA_ARRAY(c->arena, uint64_t, words * 2);
    if (selected == NULL) return weir_fail_memory(c->err);
    REPLACE(types, weir_array_expand, c->arena->pool, types, c->err);

    for (unsigned i = WEIR_OTAP_VALUE_STR; i < WEIR_OTAP_VALUE_COLUMNS; i++) {
        if (weir_otap_select_values(*types, i, selected, selected + words)) {
            REPLACE(&columns[i], weir_array_mask, c->arena->pool, selected, &columns[i], c->err);
            WEIR_TRY(fill(c, &schema->columns[i], selected, table->rows, &columns[i]));
        } else {
            weir_array_replace(&columns[i], NULL);
        }
    }
    return WEIR_OK;
}

/* A number is an integer or a double, never both. */
static weir_status select_numbers(weir_otap_cleaning *c, weir_otap_table *table)
{
    const weir_array *ints = table->columns[WEIR_OTAP_NUMBER_INT];
    weir_array **doubles = &table->columns[WEIR_OTAP_NUMBER_DOUBLE];
    if (ints == NULL || *doubles == NULL) return WEIR_OK;
    uint64_t *others = WEIR_ARENA_ARRAY(c->arena, uint64_t, weir_bitmap_words(table->rows));
    if (others == NULL) return weir_fail_memory(c->err);
    for (size_t i = 0; i < weir_bitmap_words(table->rows); i++)
        others[i] = ~weir_bitmap_word(ints->validity.ptr, table->rows, i);
    REPLACE(doubles, weir_array_mask, c->arena->pool, others, doubles, c->err);
    return WEIR_OK;
}

/* ---- Ids ---- */

static bool is_optional_id(const weir_otap_column_schema *column)
{
    return (column->type == WEIR_OTAP_SPAN_ID || column->type == WEIR_OTAP_TRACE_ID) &&
           !(column->flags & WEIR_OTAP_REQUIRED);
}

static bool has_zero_id(const weir_array *column)
{
    const weir_array *plain = column->dictionary != NULL ? column->dictionary : column;
    size_t width = weir_arrow_width(plain->type), zeros = 0;
    for (size_t at = 0; at < plain->values.len; at += width)
        zeros += weir_otap_id_is_zero((weir_str){plain->values.ptr + at, width});
    return zeros > plain->null_count; /* The slot of each null is zero too. */
}

/* Go writes an absent id as zeros, which df_engine would pass on as an id. */
static weir_status clear_zero_ids(weir_otap_cleaning *c, weir_array **column)
{
    if (*column == NULL || !has_zero_id(*column)) return WEIR_OK;
    uint32_t rows = (*column)->length;
    uint64_t *kept = weir_arena_zeroed(c->arena, weir_bitmap_words(rows), sizeof *kept);
    if (kept == NULL) return weir_fail_memory(c->err);
    for (uint32_t row = 0; row < rows; row++)
        if (!weir_otap_id_is_zero(weir_array_str(*column, row))) weir_bit_set(kept, row);
    REPLACE(column, weir_array_mask, c->arena->pool, kept, column, c->err);
    return WEIR_OK;
}

/* ---- Text ---- */

static weir_status check_portable(weir_otap_cleaning *c, const weir_array *column)
{
    const weir_array *plain = column->dictionary != NULL ? column->dictionary : column;
    for (uint32_t i = 0; i < plain->length; i++)
        WEIR_TRY(weir_cbor_check_portable(weir_array_entry(plain, i), c->err));
    return WEIR_OK;
}

static weir_status clean_text(weir_otap_cleaning *c, const weir_otap_column_schema *schema,
                              weir_array **column)
{
    if (c->is_portable && (schema->flags & WEIR_OTAP_CBOR)) WEIR_TRY(check_portable(c, *column));
    return weir_otap_repair_column(c->arena->pool, schema, column, &c->repairs, c->err);
}

/* Both peers need all the members of a struct that holds a list, and lists that are not null. */
static bool must_be_filled(const weir_otap_table_schema *schema, unsigned index)
{
    const weir_otap_column_schema *column = &schema->columns[index];
    if (column->flags & (WEIR_OTAP_REQUIRED | WEIR_OTAP_LIST | WEIR_OTAP_ITEM)) return true;
    return column->group != NULL && schema->kind == WEIR_OTAP_KIND_POINTS;
}

weir_status weir_otap_clean_cells(weir_otap_cleaning *c, const weir_otap_table_schema *schema,
                                  weir_otap_table *table)
{
    if (weir_otap_has_value(schema)) WEIR_TRY(select_values(c, schema, table));
    if (schema->columns[0].field == WEIR_FIELD_VALUE) WEIR_TRY(select_numbers(c, table));
    for (unsigned i = 0; i < schema->column_count; i++) {
        weir_array **column = &table->columns[i];
        if (must_be_filled(schema, i))
            WEIR_TRY(fill(c, &schema->columns[i], NULL, table->rows, column));
        if (*column == NULL) continue;
        REPLACE(column, weir_array_compact, c->arena->pool, column, c->err);
        if (is_optional_id(&schema->columns[i])) WEIR_TRY(clear_zero_ids(c, column));
        if (*column != NULL) WEIR_TRY(clean_text(c, &schema->columns[i], column));
    }
    return WEIR_OK;
}
